"""The training loop. Each epoch has a seed of its own, so a resumed run equals an unbroken one."""

import math
from typing import Any

import numpy as np
import safetensors.torch
import torch
from torch import Tensor

from osrbench.console import progress, say
from osrbench.datasets.images import Images
from osrbench.errors import OsrbenchError
from osrbench.neighbours.votes import Votes
from osrbench.training import views
from osrbench.training.network import CHUNK, Network, Outputs
from osrbench.training.objective import Objective
from osrbench.training.recipe import Recipe

WARM_UP = 0.3
PAPER_K = 26


def one_cycle(done: float) -> float:
    """The share of the peak learning rate, when `done` of the steps are behind."""
    if done < WARM_UP:
        return 0.04 + 0.96 * (1 - math.cos(math.pi * done / WARM_UP)) / 2
    return (1 + math.cos(math.pi * (done - WARM_UP) / (1 - WARM_UP))) / 2


def create_optimiser(recipe: Recipe, network: Network) -> torch.optim.Optimizer:
    groups: dict[tuple[bool, bool], list[Tensor]] = {}
    for name, parameter in network.named_parameters():
        if parameter.requires_grad:
            groups.setdefault((name.startswith("tail"), parameter.ndim > 1), []).append(parameter)
    settings = [
        {
            "params": parameters,
            "peak": recipe.learning_rate * (1 if in_backbone else recipe.head_rate_factor),
            "weight_decay": recipe.weight_decay * is_matrix,
        }
        for (in_backbone, is_matrix), parameters in groups.items()
    ]
    if recipe.optimiser == "sgd":
        return torch.optim.SGD(settings, momentum=0.8)
    return torch.optim.AdamW(settings, fused=True)


class Loop:
    def __init__(
        self, recipe: Recipe, objective: Objective, train: Images, validation: Images
    ) -> None:
        self.recipe, self.network, self.objective = recipe, recipe.network, objective
        self.train, self.validation = train, validation
        self.optimiser = create_optimiser(recipe, self.network)
        self.weights = self._tensor(views.class_weights(train.labels, recipe.balance))
        self.warping = bool(recipe.rotation or recipe.zoom)
        self.history: list[list[float]] = []
        """Each epoch's training loss, and validation loss and balanced accuracy if measured."""
        self.best: dict[str, Tensor] = {}

    def run(self) -> dict[str, Any]:
        """Train, leave the chosen epoch's weights in the network, and say which it was."""
        recipe = self.recipe
        self._resume()
        if self.network.stem and not self.warping:
            self._fill_cache()
        for epoch in progress(range(len(self.history), recipe.epochs), "Training"):
            with torch.backends.cudnn.flags(enabled=True, deterministic=True):
                loss, seen = self._epoch(epoch)
                needed = recipe.checkpoint != "last" or epoch + 1 == recipe.epochs
                self.history.append([loss, *(self._validate(seen) if needed else [np.nan] * 2)])
            if self._chosen() == epoch and recipe.checkpoint != "last":
                self.best = self.network.snapshot()
            if epoch + 1 < recipe.epochs:
                self._save()
        if self.best:
            self.network.load_state_dict(self.best)
        names = ("training_loss", "validation_loss", "validation_balanced_accuracy")
        columns = [column[~np.isnan(column)].tolist() for column in np.round(self.history, 4).T]
        curves = dict(zip(names, columns, strict=True))
        return {"epoch": self._chosen() + 1, **curves}

    def _chosen(self) -> int:
        """The best epoch so far; of equals, the latest."""
        _, loss, accuracy = np.array(self.history).T
        merit = {"balanced-accuracy": accuracy, "loss": -loss, "last": np.zeros(len(loss))}
        return len(loss) - 1 - int(merit[self.recipe.checkpoint][::-1].argmax())

    def _plan(self, epoch: int) -> tuple[np.ndarray, np.ndarray]:
        random = np.random.default_rng([self.recipe.context.seed, epoch])
        torch.manual_seed(int(random.integers(2**31)))
        return views.epoch_plan(self.train.labels, self.recipe.balance, self.recipe.views, random)

    def _fill_cache(self) -> None:
        """Run the stem on the flips that training will show, in full batches."""
        plans = [self._plan(epoch) for epoch in range(len(self.history), self.recipe.epochs)]
        rows, shown = np.concatenate(plans, axis=1)
        work = [
            (batch, int(view))
            for view in np.unique(shown)
            for batch in self.train[np.unique(rows[shown == view])].batches(CHUNK // 2)
        ]
        for batch, view in progress(work, "Frozen layers"):
            self.network.inputs(batch, view)

    def _inputs(self, rows: np.ndarray, shown: np.ndarray) -> Tensor:
        """`rows` are sorted by view."""
        read = self.network.normalised if self.warping else self.network.inputs
        batch = torch.cat([read(self.train[rows[shown == v]], int(v)) for v in np.unique(shown)])
        if not self.warping:
            return batch
        return self.network.through_stem(views.warp(batch, self.recipe.rotation, self.recipe.zoom))

    def _epoch(self, epoch: int) -> tuple[float, dict[int, np.ndarray]]:
        """The mean loss, and the embedding that each image had when it was last shown."""
        recipe = self.recipe
        rows, shown = self._plan(epoch)
        steps = np.array_split(np.arange(len(rows)), math.ceil(len(rows) / recipe.batch_size))
        values, order, embeddings = [], [], []
        self.network.train()
        for number, step in enumerate(steps):
            done = (epoch + number / len(steps)) / recipe.epochs
            for group in self.optimiser.param_groups:
                group["lr"] = group["peak"] * (
                    one_cycle(done) if recipe.schedule == "one-cycle" else 1
                )
            step = step[np.argsort(shown[step], kind="stable")]
            outputs = self.network(self._inputs(rows[step], shown[step]))
            labels = self._tensor(self.train.labels[rows[step]])
            loss = self.objective.loss(outputs, labels, self.weights)
            self.optimiser.zero_grad()
            loss.backward()
            self.optimiser.step()
            values.append(loss.detach())
            order += rows[step].tolist()
            embeddings.append(outputs.embeddings.detach())
        mean = float(torch.stack(values).mean())
        if not math.isfinite(mean):
            raise OsrbenchError(f"Epoch {epoch + 1}: training diverged. Lower learning_rate.")
        return mean, dict(zip(order, torch.cat(embeddings).cpu().numpy(), strict=True))

    @torch.no_grad()
    def _validate(self, seen: dict[int, np.ndarray]) -> tuple[float, float]:
        """The loss, and the balanced accuracy of the classifier or else of KNN.

        KNN votes among the embeddings from the epoch itself, which saves a pass over the images.
        """
        outputs, labels = self.network.infer(self.validation), self.validation.labels
        batches = torch.arange(len(labels)).tensor_split(-(-len(labels) // self.recipe.batch_size))
        values = [
            self.objective.loss(
                Outputs._make(None if part is None else part[rows] for part in outputs),
                self._tensor(labels)[rows],
                self.weights,
            )
            for rows in batches
        ]
        if outputs.logits is not None:
            scores = outputs.logits.cpu().numpy()
        else:
            known = self.train.labels[list(seen)]
            votes = Votes(np.stack(list(seen.values())), known)
            [scores] = votes.among(outputs.embeddings.cpu().numpy(), [min(PAPER_K, len(known))])
        correct = scores.argmax(1) == labels
        accuracy = np.mean([correct[labels == label].mean() for label in np.unique(labels)])
        return float(torch.stack(values).mean()), float(accuracy)

    def _tensor(self, values: np.ndarray) -> Tensor:
        dtype = np.float32 if values.dtype.kind == "f" else np.int64
        return self.network.on_device(values.astype(dtype))

    def _save(self) -> None:
        state = {f"now/{name}": tensor for name, tensor in self.network.snapshot().items()}
        state |= {f"best/{name}": tensor for name, tensor in self.best.items()}
        for index, moments in self.optimiser.state_dict()["state"].items():
            state |= {f"{index}/{name}": v.cpu().contiguous() for name, v in moments.items()}
        state["history/"] = torch.tensor(self.history, dtype=torch.float64)
        self.recipe.context.save_checkpoint(safetensors.torch.save(state))

    def _resume(self) -> None:
        if (saved := self.recipe.context.load_checkpoint()) is None:
            return
        parts: dict[str, dict[str, Tensor]] = {}
        for key, tensor in safetensors.torch.load(saved).items():
            part, _, name = key.partition("/")
            parts.setdefault(part, {})[name] = tensor
        self.network.load_state_dict(parts.pop("now"))
        self.best = parts.pop("best", {})
        self.history = parts.pop("history")[""].tolist()
        parameters = [p for group in self.optimiser.param_groups for p in group["params"]]
        moments = {
            int(index): {name: _laid_out_as(v, parameters[int(index)]) for name, v in part.items()}
            for index, part in parts.items()
        }
        self.optimiser.load_state_dict({**self.optimiser.state_dict(), "state": moments})
        say(f"Resuming after epoch {len(self.history)}.")


def _laid_out_as(moment: Tensor, parameter: Tensor) -> Tensor:
    """A fused optimiser walks both in memory order."""
    return torch.empty_like(parameter).copy_(moment) if moment.ndim else moment
