"""The training loop. A resumed run equals an unbroken one."""

import math
from collections.abc import Callable
from typing import Any

import numpy as np
import safetensors.torch
import torch
from rich.progress import TaskProgressColumn
from torch import Tensor

from osrbench.arithmetic import exact_float32, repeatable_gradients
from osrbench.console import bar, say
from osrbench.datasets.images import Images
from osrbench.errors import OsrbenchError
from osrbench.neighbours.votes import Votes
from osrbench.training import views
from osrbench.training.feed import Feed
from osrbench.training.network import Network, Outputs
from osrbench.training.objective import Batch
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
    def __init__(self, recipe: Recipe, train: Images, validation: Images) -> None:
        assert recipe.network.objective
        self.recipe, self.network, self.objective = recipe, recipe.network, recipe.network.objective
        self.train, self.validation = train, validation
        self.optimiser = create_optimiser(recipe, self.network)
        self.weights = self._tensor(views.class_weights(train.labels, recipe.balance))
        self.feed = Feed(recipe, train, self.objective.two_views)
        self.history: list[list[float]] = []
        """Each epoch's training loss, and validation loss and balanced accuracy if measured."""
        self.best: dict[str, Tensor] = {}

    @exact_float32()
    def run(self) -> dict[str, Any]:
        """Train, leave the chosen epoch's weights in the network, and say which it was."""
        recipe, steps = self.recipe, self.feed.steps
        self._resume()
        epochs = range(len(self.history), recipe.epochs)
        self.feed.fill_cache(epochs)
        with bar(TaskProgressColumn()) as display:
            task = display.add_task(
                "Training", total=epochs.stop * steps, completed=epochs.start * steps
            )
            for epoch in epochs:
                loss, seen = self._epoch(epoch, lambda: display.advance(task))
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

    def _batch(self, outputs: list[Outputs], labels: Tensor) -> Batch:
        """From the outputs of each of the feed's sets of images."""
        batches = {
            name: Batch(
                embeddings,
                features,
                features[:, :0] if logits is None else logits,
                torch.full_like(labels, -1) if name == "outliers" else labels,
                self.weights,
                {},
            )
            for name, (embeddings, features, logits) in zip(self.feed.images, outputs, strict=True)
        }
        first = batches.pop("first")
        first.others.update(batches)
        return first

    def _step(self, rows: np.ndarray, inputs: Tensor) -> tuple[Tensor, Tensor]:
        """The loss and the embeddings. All sets of images share one pass and its statistics."""
        with repeatable_gradients(self.recipe.context.device):
            joint, count = self.network(inputs), len(rows)
            outputs = [joint.take(slice(i, i + count)) for i in range(0, len(inputs), count)]
            loss = self.objective.loss(self._batch(outputs, self._tensor(self.train.labels[rows])))
            self.optimiser.zero_grad()
            loss.backward()
        self.optimiser.step()
        return loss.detach(), outputs[0].embeddings.detach()

    def _epoch(
        self, epoch: int, advance: Callable[[], None] = lambda: None
    ) -> tuple[float, dict[int, np.ndarray]]:
        """The mean loss, and the embedding that each image had when it was last shown."""
        recipe, values, order, embeddings = self.recipe, [], [], []
        self.network.train()
        for number, (rows, inputs) in enumerate(self.feed.epoch(epoch)):
            done = (epoch + number / self.feed.steps) / recipe.epochs
            for group in self.optimiser.param_groups:
                group["lr"] = group["peak"] * (
                    one_cycle(done) if recipe.schedule == "one-cycle" else 1
                )
            loss, embedded = self._step(rows, inputs)
            values.append(loss)
            order += rows.tolist()
            embeddings.append(embedded)
            advance()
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
        sets = dict.fromkeys(self.feed.images, outputs)
        if "outliers" in sets:
            drawn = np.linspace(0, len(self.recipe.outliers) - 1, len(labels)).astype(int)
            sets["outliers"] = self.network.infer(self.recipe.outliers[drawn])
        batches = torch.arange(len(labels)).tensor_split(-(-len(labels) // self.recipe.batch_size))
        values = [
            self.objective.loss(
                self._batch([each.take(rows) for each in sets.values()], self._tensor(labels)[rows])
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
