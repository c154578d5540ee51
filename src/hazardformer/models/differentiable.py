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
from hazardformer.models.threads import cores
from hazardformer.preprocessing.preprocessor import Inputs
from hazardformer.survival.hazards import risk_at
from hazardformer.survival.outcomes import Cause

if TYPE_CHECKING:
    from matplotlib.figure import Figure


class DifferentiableModel(HazardModel):
    """A model that supplies `hazard_function` in place of `_hazard`. It predicts on the CPU."""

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
    ) -> pd.DataFrame:
        """Return how far each covariate moves each person's risk of `cause` by `time`.

        These are integrated gradients: a row for each person and a column for each covariate
        or measurement. A row sums to that person's risk less the reference person's.

        The reference has the median or most frequent training value of each covariate, but for
        those in `reference`. The result's `attrs` hold the `reference` and its `reference_risk`,
        which is one for each person where `given` is. Other arguments are as for `predict_risk`.
        """
        fitted = self.preprocessor_
        person = fitted.reference(reference or {})
        inputs, typical = fitted.transform(X, visits, landmark), fitted.alone(person, landmark)
        shares, base = self._shares(inputs, typical, cause, time, landmark, given)
        names = list(map(fitted.origins.get, fitted.covariates.sources))
        table = _by_name(shares, names + fitted.channels, pd.DataFrame(X).index)
        table = table.reindex(columns=list(person), fill_value=0.0)
        table.attrs = {"reference": person, "reference_risk": base}
        return table

    def attribute(
        self, X: Any, time: float, visits: pd.DataFrame | None = None, landmark: float | None = None
    ) -> pd.DataFrame:
        """Return integrated gradients from the mean of the prepared training columns.

        Unlike `explain`, it keeps a measurement's last value, slope and history apart. Columns
        are (cause, covariate).
        """
        fitted = self.preprocessor_
        inputs = fitted.transform(X, visits, landmark)
        names = [*fitted.covariates.sources, *(f"{name} (history)" for name in fitted.channels)]
        by_cause = {
            cause: _by_name(
                self._shares(inputs, None, cause, time, landmark)[0], names, pd.DataFrame(X).index
            )
            for cause in self.causes_
        }
        return pd.concat(by_cause, axis=1, names=["cause", "covariate"])

    def plot(
        self,
        person: Any,
        time: float | None = None,
        visits: pd.DataFrame | None = None,
        landmark: float | None = None,
    ) -> "Figure":
        """Draw one person's hazards and risks up to `time`, and what raised or lowered them.

        `person` is one row of covariates, and `time` defaults to the last horizon.
        """
        from hazardformer.models.person_plot import person_plot

        return person_plot(self, person, time, visits, landmark).figure()

    def _shares(
        self,
        inputs: Inputs,
        reference: Inputs | None,
        cause: Cause,
        time: float,
        landmark: float | None,
        given: Any = None,
    ) -> tuple[np.ndarray, float | list[float]]:
        """Return the integrated gradients (people, inputs), and the reference's risk."""
        hazard, which = self.hazard_function(), self._cause_number(cause)
        reach = torch.as_tensor(self.grid_.reach(self._horizons([time], landmark)))
        since = self._since(given, len(inputs), landmark)
        inputs_of_reference = self.tensors(inputs[:1] if reference is None else reference)
        start = [tensor * (reference is not None) for tensor in inputs_of_reference]

        def risk(*tensors: Tensor) -> Tensor:
            own, lived = (tensors, None) if since is None else (tensors[:-1], tensors[-1])
            return risk_at(hazard(*own), reach, lived)[:, which, 0]

        def share(rows: slice) -> tuple[np.ndarray, np.ndarray]:
            tensors = self.tensors(inputs[rows])
            moving, fixed = tensors[:2], tensors[2:]
            if since is not None:
                fixed += (torch.as_tensor(self._lived(since, rows)),)
            # A measurement starts from the reference's one value, at each of the person's visits.
            starts = [start[0], *(values[..., :1] for values in start[1:2])]
            references = tuple(map(Tensor.expand_as, starts, moving))
            base = risk(*references, *fixed).detach().numpy()
            return integrated_gradients(risk, moving, references, fixed, self._block), base

        with cores() as spread:
            parts = spread(share, inputs.blocks(max(self._block // 2, 1)) if len(inputs) else [])
        shares, bases = zip(*parts, strict=True) if parts else ([inputs.x], [[np.nan]])
        base = np.concatenate(bases)
        return np.concatenate(shares), base.tolist() if np.ndim(given) else float(base[0])

    @property
    def _block(self) -> int:
        """How many people to take at a time, so that their tensors stay in the cache."""
        return 2048

    def _hazard(self, inputs: Inputs) -> np.ndarray:
        hazard = self.hazard_function()
        return self._each_block(inputs, lambda tensors, _: hazard(*tensors))

    def _risk_by(self, inputs: Inputs, reach: np.ndarray, since: np.ndarray | None) -> np.ndarray:
        hazard, shares = self.hazard_function(), torch.as_tensor(reach)

        def risk(tensors: tuple[Tensor, ...], rows: slice) -> Tensor:
            lived = None if since is None else torch.as_tensor(self._lived(since, rows))
            return risk_at(hazard(*tensors), shares, lived)

        return self._each_block(inputs, risk)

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
