"""Run a pytorch-ood detector on cached arrays."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, ClassVar, Literal

lazy import numpy as np
lazy import torch
lazy from pytorch_ood import detector as library
lazy from torch import Tensor, nn

import osrbench

BATCH = 1024

Input = Literal["logits", "features", "feature_maps"]
Head = Literal["none", "module", "weights", "flattening"]


# A dataclass evaluates its annotations, and aliases keep that from importing torch.
type Arguments = Callable[[dict[str, Any], osrbench.Features], dict[str, Any]]
type Fitting = Callable[[Any, osrbench.Features, Tensor, Tensor], None]
type Scoring = Callable[[osrbench.Features], np.ndarray]


@dataclass(frozen=True)
class Method:
    """One row of the table."""

    library_name: str
    summary: str
    formula: str
    citation: str
    input: Input
    """Which of the library's fit_* and predict_* methods it has."""
    head: Head = "none"
    """How its constructor takes the linear head."""
    options: Mapping[str, tuple[Any, Any, str]] = field(default_factory=dict)
    """The type, default and meaning of each constructor argument."""
    fits_on: Literal["train", "validation", "nothing"] = "train"
    double: bool = True
    """Float64, unless the library's code casts to float32."""
    arguments: Arguments | None = None
    """Fills in the arguments that depend on the training set."""
    fit: Fitting | None = None
    """Takes the place of the library's own fit."""
    undefined: Scoring | None = None
    """The score where the formula divides zero by zero, or overflows."""


class Adapted(osrbench.Detector):
    _method: ClassVar[Method]

    def fit(self, train: osrbench.Features) -> None:
        method = self._method
        arguments = {name: getattr(self, name) for name in method.options}
        self.chosen = method.arguments(arguments, train) if method.arguments else {}
        arguments |= self.chosen | self._head(train)
        self.model = getattr(library, method.library_name)(None, **arguments)
        if method.fits_on == "train":
            self._fit(train)

    def tune(self, validation: osrbench.Features) -> None:
        if self._method.fits_on == "validation":
            self._fit(validation)

    def score(self, samples: osrbench.Features) -> np.ndarray:
        predict = getattr(self.model, f"predict_{self._method.input}")
        with torch.no_grad():
            scores = torch.cat([predict(batch) for batch in self._inputs(samples).split(BATCH)])
        if self._method.undefined:
            return np.where(scores.isfinite(), scores, self._method.undefined(samples))
        return scores.numpy()

    def _fit(self, known: osrbench.Features) -> None:
        inputs, labels = self._inputs(known), torch.tensor(known.labels, dtype=torch.int64)
        if self._method.fit:
            self._method.fit(self.model, known, inputs, labels)
        else:
            getattr(self.model, f"fit_{self._method.input}")(inputs, labels)

    def _tensor(self, array: np.ndarray) -> Tensor:
        return torch.from_numpy(array.astype(np.float64 if self._method.double else np.float32))

    def _inputs(self, samples: osrbench.Features) -> Tensor:
        inputs = self._tensor(samples.embeddings)
        return inputs[:, :, None, None] if self._method.head == "flattening" else inputs

    def _head(self, train: osrbench.Features) -> dict[str, Any]:
        if self._method.head == "none":
            return {}
        weight, bias = self._tensor(train.head_weight), self._tensor(train.head_bias)
        if self._method.head == "weights":
            return {"w": weight, "b": bias}
        linear = nn.Linear(weight.shape[1], len(weight), device="meta")
        linear.weight, linear.bias = nn.Parameter(weight, False), nn.Parameter(bias, False)
        flattening = self._method.head == "flattening"
        return {"head": nn.Sequential(nn.Flatten(), linear) if flattening else linear}


def adapt(module: str, name: str, method: Method) -> type[Adapted]:
    """The detector class for one row. Logits and heads tie a method to their own space."""
    space = "logits" if method.input == "logits" else "features"
    tied = space == "logits" or method.head != "none"
    needs: Sequence[str] = () if method.head == "none" else ("head_weight", "head_bias")
    hints = {option: hint for option, (hint, _, _) in method.options.items()}
    namespace = {
        "__module__": module,
        "__doc__": f"{method.summary}\n\n{method.formula}",
        "__annotations__": hints | {"space": Literal[space] if tied else str},
        "_method": method,
        "option_help": {option: text for option, (_, _, text) in method.options.items()},
        "citation": f"{method.citation}; through pytorch-ood's {method.library_name}",
        "space": space,
        "needs": needs,
    }
    defaults = {option: default for option, (_, default, _) in method.options.items()}
    return type(name, (Adapted,), namespace | defaults)
