"""The rankings as a static site that needs no network and no server."""

import base64
import json
import os
from collections.abc import Sequence
from importlib import resources
from pathlib import Path
from urllib.parse import quote

import jinja2

from osrbench.errors import OsrbenchError
from osrbench.leaderboards.formats import GENERATED
from osrbench.leaderboards.ranking import Standings
from osrbench.leaderboards.site_content import Writers, content

PAGE, DATA = "index.html", "site.js"
IN_PAGE = 3_000_000
"""How many bytes of rankings the page holds itself. It loads each of the others when asked."""
PAPER = "https://arxiv.org/abs/2212.06130"
GUIDES = {"Manual": "README.md", "Submit a detector": "CONTRIBUTING.md#submit-a-detector"}
TEMPLATES = resources.files("osrbench.leaderboards") / "templates"


def links(out: Path, repository: str | None) -> dict[str, str]:
    """To the repository that is given or that a workflow runs in, or else to the clone around."""
    workflow = [os.environ.get(f"GITHUB_{name}", "") for name in ("SERVER_URL", "REPOSITORY")]
    repository = (repository or "/".join(workflow) * all(workflow)).rstrip("/")
    if repository and not repository.startswith(("https://", "http://")):
        raise OsrbenchError(f"The repository {repository!r} is no web address. Begin with https://")
    folder = Path(os.path.abspath(out))
    clone = next((path for path in (folder, *folder.parents) if (path / ".git").exists()), None)
    if repository:
        found = {"Code": repository} | {k: f"{repository}/blob/HEAD/{v}" for k, v in GUIDES.items()}
    elif clone:
        root = clone.relative_to(folder, walk_up=True).as_posix()
        guides = {k: v for k, v in GUIDES.items() if (clone / v.partition("#")[0]).is_file()}
        found = {"Code": f"{root}/"} | {k: f"{root}/{v}" for k, v in guides.items()}
    else:
        found = {}
    return found | {"Paper": PAPER}


def _json(value: object) -> str:
    """In which no text can end the script that holds it."""
    return json.dumps(value, separators=(",", ":")).replace("<", "\\u003c")


def _modules() -> dict[str, str]:
    """Each as a data address: a browser imports no module from a file:// address."""
    found = [*(TEMPLATES / "scripts").iterdir(), *(TEMPLATES / "vendor").iterdir()]
    return {
        Path(file.name).stem: "data:text/javascript;base64,"
        + base64.b64encode(file.read_bytes()).decode()
        for file in sorted(found, key=lambda file: file.name)
        if file.name.endswith(".mjs")
    }


def _place(standings: Standings) -> tuple[bool, bool, int, int]:
    """The site opens on the largest ranking that sets an SNN against another kind of network."""
    families = {row.record.embedder.family for row in standings.entries}
    answers = families > {"siamese"}
    return standings.has_inputs, not answers, -len(standings.tasks), -len(standings.entries)


def files(
    rankings: Sequence[Standings], out: Path, tables: Writers, repository: str | None = None
) -> dict[Path, str]:
    """The site's files, below `out`. `tables` writes each kind of download, by its suffix."""
    header = links(out, repository)
    by_size = sorted(rankings, key=_place)
    in_page, apart, room = [], {}, IN_PAGE
    for standings in by_size:
        script = f"rankings.set({_json(standings.name)}, {_json(content(standings, tables))});"
        if len(script) <= room:
            in_page.append(script)
            room -= len(script)
        else:
            apart[out / standings.name / DATA] = f"// {GENERATED}\n{script}\n"
    listed = [
        {"name": s.name, "title": s.title, "file": f"./{quote(s.name)}/{DATA}"} for s in by_size
    ]
    loader = jinja2.PackageLoader("osrbench.leaderboards")
    page = jinja2.Environment(loader=loader, autoescape=True).get_template("site.html")
    return apart | {
        out / PAGE: page.render(
            generated=GENERATED,
            links=header,
            read=lambda name: (TEMPLATES / name).read_text("utf-8"),
            imports=_json({"imports": _modules()}),
            listed=_json(listed),
            rankings=in_page,
        )
    }
