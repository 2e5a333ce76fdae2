PYTHON ?= python3
VENV ?= .venv
BIN := $(VENV)/bin

TABLES := leaderboards --out leaderboards --format md --format csv --format tex

.PHONY: demo test lint boards tables site

demo: $(VENV)/installed
	$(BIN)/osrbench run --dataset digits --detector knn-radius

test: $(VENV)/installed
	OMP_NUM_THREADS=1 $(BIN)/python -m pytest --numprocesses auto --maxprocesses 4 --dist loadfile

lint: $(VENV)/installed
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

boards: $(VENV)/installed
	$(BIN)/osrbench verify --rerun leaderboards
	$(BIN)/osrbench leaderboard $(TABLES) --check

tables: $(VENV)/installed
	$(BIN)/osrbench leaderboard $(TABLES)
	$(BIN)/python -m studies.fill

site: $(VENV)/installed
	$(BIN)/osrbench leaderboard leaderboards --out site

$(VENV)/installed: pyproject.toml
	$(PYTHON) -m venv $(VENV)
	$(BIN)/python -m pip install -e ".[dev]"
	touch $@
