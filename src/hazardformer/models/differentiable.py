"""Models whose hazards are a torch function of their inputs, so that risks can be explained."""

from abc import abstractmethod
from collections.abc import Callable, Mapping
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd
import torch
from torch import Tensor

from hazardformer.models.attributions import integrated_gradients
from hazardformer.models.hazard_model import HazardModel
from hazardformer.models.model_file import Weights
from hazardformer.models.threads import cores
from hazardformer.models.window import Window
from hazardformer.preprocessing.preprocessor import Inputs
from hazardformer.survival.outcomes import Cause

if TYPE_CHECKING:
    from matplotlib.figure import Figure


class DifferentiableModel(HazardModel):
    """A model that supplies `hazard_function` in place of `_hazard`. It predicts on the CPU."""

    _built: tuple[Weights, Callable[..., Tensor]] | None = None

    @abstractmethod
    def hazard_function(self) -> Callable[..., Tensor]:
        """Return the function from `tensors` to hazards (people, causes, steps), as doubles."""

    def tensors(self, inputs: Inputs) -> tuple[Tensor, ...]:
        """Return the covariates, then the values, ages and mask of any history that it reads."""
        return (torch.as_tensor(inputs.x),)

    def explain(
        self,
        X: Any,
        cause: Cause,
        time: float,
        visits: pd.DataFrame | None = None,
        landmark: float | None = None,
        given: Any = None,
        reference: Mapping[str, Any] | None = None,
        entry: Any = None,
    ) -> pd.DataFrame:
        """Return how far each covariate moves each person's risk of `cause` by `time`.

        These are integrated gradients: a row for each person and a column for each covariate
        or measurement. A row sums to that person's risk less the reference person's.

        The reference has the median or most frequent training value of each covariate, but for
        those in `reference`. The result's `attrs` hold the `reference` and its `reference_risk`,
        which is one for each person where `given` or `entry` is. Other arguments are as for
        `predict_risk`.
        """
        fitted = self.preprocessor_
        X, person = fitted.frame(X), fitted.reference(reference or {})
        inputs, typical = fitted.transform(X, visits, landmark), fitted.alone(person, landmark)
        window = self._window([time], len(X), landmark, given, entry)
        shares, base = self._shares(inputs, typical, cause, window)
        names = [*map(fitted.origins.get, self._sources(typical)), *fitted.channels]
        table = _by_name(shares, names, X.index).reindex(columns=list(person), fill_value=0.0)
        varies = np.ndim(given) or np.ndim(entry)
        risk = base.tolist() if varies else float(base[0]) if len(base) else np.nan
        table.attrs = {"reference": person, "reference_risk": risk}
        return table

    def attribute(
        self,
        X: Any,
        time: float,
        visits: pd.DataFrame | None = None,
        landmark: float | None = None,
        entry: Any = None,
    ) -> pd.DataFrame:
        """Return integrated gradients from the mean of the prepared training columns.

        Unlike `explain`, it keeps a measurement's last value, slope and history apart. Columns
        are (cause, covariate).
        """
        fitted = self.preprocessor_
        X = fitted.frame(X)
        inputs = fitted.transform(X, visits, landmark)
        window = self._window([time], len(X), landmark, None, entry)
        names = [*self._sources(inputs), *(f"{name} (history)" for name in fitted.channels)]
        by_cause = {
            cause: _by_name(self._shares(inputs, None, cause, window)[0], names, X.index)
            for cause in self.causes_
        }
        return pd.concat(by_cause, axis=1, names=["cause", "covariate"])

    def plot(
        self,
        person: Any,
        time: float | None = None,
        visits: pd.DataFrame | None = None,
        landmark: float | None = None,
        entry: float | None = None,
    ) -> "Figure":
        """Draw one person's hazards and risks up to `time`, and what raised or lowered them.

        `person` is one row of covariates, and `time` defaults to the last horizon. Under delayed
        entry it counts from `entry`, which defaults to the person's column of that name.
        """
        from hazardformer.models.person_plot import person_plot

        X = self.preprocessor_.frame(person)
        return person_plot(self, X, time, visits, landmark, self._entry(X, entry)).figure()

    def _sources(self, inputs: Inputs) -> list[str]:
        """Name the covariate behind each column that the model reads."""
        return self.preprocessor_.covariates.sources[: self.tensors(inputs[:1])[0].shape[1]]

    def _shares(
        self, inputs: Inputs, reference: Inputs | None, cause: Cause, window: Window
    ) -> tuple[np.ndarray, np.ndarray]:
        """Return the integrated gradients (people, inputs), and the reference's risk for each."""
        hazard, which = self._function, self._cause_number(cause)
        inputs_of_reference = self.tensors(inputs[:1] if reference is None else reference)
        start = [tensor * (reference is not None) for tensor in inputs_of_reference]

        def risk(*tensors: Tensor) -> Tensor:
            *own, rows = tensors
            return window.risk(hazard(*own), rows.numpy(), torch.as_tensor)[:, which, 0]

        def share(rows: slice) -> tuple[np.ndarray, np.ndarray]:
            tensors = self.tensors(inputs[rows])
            moving, fixed = tensors[:2], (*tensors[2:], torch.arange(*rows.indices(len(inputs))))
            # A measurement starts from the reference's one value, at each of the person's visits.
            starts = [start[0], *(values[..., :1] for values in start[1:2])]
            references = tuple(map(Tensor.expand_as, starts, moving))
            return integrated_gradients(risk, moving, references, fixed, self._block)

        if not len(inputs):
            return np.empty((0, 0)), np.empty(0)
        with cores() as spread:
            parts = spread(share, inputs.blocks(max(self._block // 2, 1)))
        shares, base = map(np.concatenate, zip(*parts, strict=True))
        return shares, base

    @property
    def _function(self) -> Callable[..., Tensor]:
        """The hazard function, built once for each fit."""
        if self._built is None or self._built[0] is not self.weights_:
            self._built = self.weights_, self.hazard_function()
        return self._built[1]

    def __getstate__(self) -> dict[str, Any]:
        return super().__getstate__() | {"_built": None}  # a closure cannot be pickled

    @property
    def _block(self) -> int:
        """How many people to take at a time, so that their tensors stay in the cache."""
        return 2048

    def _hazard(self, inputs: Inputs) -> np.ndarray:
        hazard = self._function
        return self._each_block(inputs, lambda tensors, _: hazard(*tensors))

    def _risk_in(self, inputs: Inputs, window: Window) -> np.ndarray:
        hazard = self._function
        return self._each_block(
            inputs, lambda tensors, rows: window.risk(hazard(*tensors).numpy(), rows)
        )

    def _each_block(self, inputs: Inputs, function: Callable[[tuple, slice], Any]) -> np.ndarray:
        """Apply a function to the tensors and rows of each block of people, on all cores."""

        @torch.inference_mode()
        def apply(rows: slice) -> np.ndarray:
            return np.asarray(function(self.tensors(inputs[rows]), rows))

        with cores() as spread:
            return np.concatenate(spread(apply, inputs.blocks(self._block)))


def _by_name(shares: np.ndarray, names: list, index: pd.Index) -> pd.DataFrame:
    """Add up the inputs of one name. A model without a history has fewer inputs than names."""
    table = pd.DataFrame(shares.T, names[: shares.shape[1]])
    return table.groupby(level=0, sort=False).sum().T.set_axis(index)
