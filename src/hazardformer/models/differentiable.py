"""Models whose hazards are a torch function of their inputs, so that risks can be explained.

torch is imported only where it is used, since the linear models fit and predict without it.
"""

from abc import abstractmethod
from collections.abc import Callable, Mapping, Sequence
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from hazardformer.models.hazard_model import HazardModel
from hazardformer.models.model_file import Weights
from hazardformer.models.query import Query
from hazardformer.models.window import Window
from hazardformer.preprocessing.preprocessor import Inputs
from hazardformer.survival.outcomes import Cause

if TYPE_CHECKING:
    from matplotlib.figure import Figure
    from torch import Tensor


class DifferentiableModel(HazardModel):
    """The base of models that can explain their risks.

    A subclass supplies `hazard_function` in place of `_hazard`, and gets `explain`, `attribute`
    and `plot`. It predicts on the CPU.

    Notes
    -----
    Explanations are integrated gradients. With F the risk, x the person's coded covariates and
    r those of a reference person, the contribution of column j is::

        (x[j] - r[j]) * integral over a from 0 to 1 of dF/dx[j] at r + a (x - r)

    Contributions describe the model. They are not causal effects.

    References
    ----------
    Sundararajan M, Taly A, Yan Q. Axiomatic attribution for deep networks. ICML 2017.

    Examples
    --------
    >>> from hazardformer import CauseSpecificCox, simulate
    >>> cohort = simulate(300)
    >>> model = CauseSpecificCox().fit(cohort.X, cohort.y)
    >>> model.explain(cohort.X[:2], cause=model.causes_[0], time=10).shape
    (2, 5)
    """

    _built: "tuple[Weights, Callable[..., Tensor]] | None" = None

    @abstractmethod
    def hazard_function(self) -> "Callable[..., Tensor]":
        """Build the fitted model as a torch function.

        Returns
        -------
        callable
            From the result of `tensors` to hazards (people, causes, steps), in double precision.
        """

    def tensors(self, inputs: Inputs) -> "tuple[Tensor, ...]":
        """Convert prepared people to the arguments of `hazard_function`.

        Parameters
        ----------
        inputs : Inputs
            People with coded covariates.

        Returns
        -------
        tuple of Tensor
            The covariates. A model that reads visits adds their values, ages and mask.
        """
        import torch

        return (torch.as_tensor(inputs.x),)

    def explain(
        self,
        X: Any,
        cause: Cause,
        time: float,
        visits: pd.DataFrame | None = None,
        landmark: Any = None,
        given: Any = None,
        reference: Mapping[str, Any] | None = None,
        entry: Any = None,
    ) -> pd.DataFrame:
        """Return how far each covariate moves each person's risk from that of a reference person.

        Parameters
        ----------
        X : DataFrame or array
            The people to explain.
        cause : int or str
            One of `causes_`.
        time : float
            The horizon of the risk.
        visits, landmark, given, entry : optional
            As for `predict_risk`.
        reference : dict, optional
            Values of the reference person. In all other columns, that person has the median or
            the most frequent value of training.

        Returns
        -------
        DataFrame
            A row for each person, and a column for each covariate or measurement. Then come the
            event codes that contribute for any of these people, the largest first. A row sums to
            that person's risk less the reference person's. ``attrs["reference"]`` holds the
            reference person, who has no event codes. ``attrs["reference_risk"]`` is their risk,
            which is a list where `landmark`, `given` or `entry` differs between people.
        """
        query = Query(X, visits, landmark, given, entry)
        return self.explanations_for(query, [time], [cause], reference)[0]

    def explanations_for(
        self,
        query: Query,
        times: Any,
        causes: Sequence[Cause] | None = None,
        reference: Mapping[str, Any] | None = None,
    ) -> list[pd.DataFrame]:
        """Explain several risks in one pass, which is faster than one after another.

        Parameters
        ----------
        query : Query
            The people, with their other arguments of `predict_risk`.
        times : array
            The horizons.
        causes : list, optional
            By default all.
        reference : dict, optional
            As for `explain`.

        Returns
        -------
        list of DataFrame
            The result of `explain` for the first cause at each time, then for the next cause.
        """
        preprocessor = self.preprocessor_
        query = self._framed(query)
        reference_person = preprocessor.reference(reference or {})
        reference_inputs = preprocessor.alone(reference_person, query.landmark)
        contributions, reference_risks = self._contributions_by_fit(
            query, self._inputs_for(query), reference_inputs, causes or self.causes_, times
        )
        covariates = map(preprocessor.origins.get, self._sources(reference_inputs))
        names = [*covariates, *self._codes_read]
        codes = set(preprocessor.event_codes) - set(preprocessor.baseline.names)
        others = [name for name in reference_person if name not in codes]
        described = {n: own for n, own in reference_person.items() if n not in codes or own}
        differs = np.ndim(query.landmark) or np.ndim(query.given) or np.ndim(query.entry)

        tables = []
        for by_input, reference_risk in zip(contributions, reference_risks, strict=True):
            table = _summed_by_name(by_input, names, query.X.index)
            sizes = table[[name for name in table if name in codes]].abs().sum()
            contributing = sizes[sizes > 0].sort_values(ascending=False, kind="stable").index
            table = table.reindex(columns=[*others, *contributing], fill_value=0.0)
            table.loc[np.isnan(reference_risk)] = np.nan
            risks = reference_risk.tolist()
            table.attrs = {
                "reference": described,
                "reference_risk": risks if differs else next(iter(risks), np.nan),
            }
            tables.append(table)
        return tables

    def attribute(
        self,
        X: Any,
        time: float,
        visits: pd.DataFrame | None = None,
        landmark: Any = None,
        entry: Any = None,
    ) -> pd.DataFrame:
        """Return contributions to every cause, from the mean of the coded training columns.

        Unlike `explain`, it keeps a measurement's last value, slope and history apart.

        Parameters
        ----------
        X : DataFrame or array
            The people to explain.
        time : float
            The horizon of the risks.
        visits, landmark, entry : optional
            As for `predict_risk`.

        Returns
        -------
        DataFrame
            A row for each person, and a column for each pair (cause, covariate).
        """
        query = self._framed(Query(X, visits, landmark, entry=entry))
        inputs = self._inputs_for(query)
        contributions, _ = self._contributions_by_fit(query, inputs, None, self.causes_, [time])
        names = [*self._sources(inputs), *(f"{name} (history)" for name in self._codes_read)]
        tables = [_summed_by_name(by_input, names, query.X.index) for by_input in contributions]
        return pd.concat(tables, axis=1, keys=self.causes_, names=["cause", "covariate"])

    def plot(
        self,
        person: Any,
        time: float | None = None,
        visits: pd.DataFrame | None = None,
        landmark: Any = None,
        entry: float | None = None,
    ) -> "Figure":
        """Draw one person's hazards and risks, and what raised or lowered them.

        For a model with histories and several landmarks, it also draws the risk within `time` as
        it would have been predicted at each earlier moment, and marks the person's records.

        Parameters
        ----------
        person : DataFrame, Series or dict
            One row of covariates.
        time : float, optional
            The end of the curves. By default the last of `horizons_`.
        visits : DataFrame, optional
            As for `predict_risk`.
        landmark : float or Series, optional
            As for `predict_risk`. By default, the time of the person's last record within the
            range of training.
        entry : float, optional
            Under delayed entry, the time from which `time` counts. By default the person's
            column of that name.

        Returns
        -------
        matplotlib.figure.Figure
            The figure, which `savefig` writes to a file.
        """
        from hazardformer.models.person_plot import person_figure

        X = self.preprocessor_.frame(person)
        query = self._framed(Query(X, visits, landmark, entry=self._entry(X, entry)))
        return person_figure(self, query, time).figure()

    def _sources(self, inputs: Inputs) -> list[str]:
        """Name the covariate behind each column that the model reads."""
        columns_read = self.tensors(inputs[:1])[0].shape[1]
        return self.preprocessor_.covariates.sources[:columns_read]

    @property
    def _codes_read(self) -> list[str]:
        """The code behind each of the `_contributions` that follow those of the covariates."""
        return self.preprocessor_.channels

    def _contributions_by_fit(
        self,
        query: Query,
        inputs: Inputs,
        reference: Inputs | None,
        causes: Sequence[Cause],
        times: Any,
    ) -> tuple[np.ndarray, np.ndarray]:
        """Return each person's `_contributions`, from the fit that serves their landmark.

        Here the risks come first: (risks, people, inputs) and (risks, people).
        """
        window = self._window_for(query, times)
        numbers = [self._cause_number(cause) for cause in causes]

        def of_fit(fit: DifferentiableModel, rows: Any) -> np.ndarray:
            own = reference if reference is None or len(reference) == 1 else reference[rows]
            return np.dstack(fit._contributions(inputs[rows], own, numbers, window[rows]))

        both = self._by_fit(query.landmark, of_fit)
        if window.unknown is not None:
            both[np.tile(window.unknown, len(causes))] = np.nan
        return both[..., :-1].swapaxes(0, 1), both[..., -1].T

    def _contributions(
        self, inputs: Inputs, reference: Inputs | None, causes: list[int], window: Window
    ) -> tuple[np.ndarray, np.ndarray]:
        """Return the integrated gradients (people, risks, inputs), and the reference's risks.

        The risks are those of each cause at each time. The `reference` has one row, or one for
        each person. Without it, the path starts at 0: the mean of the coded training columns.
        """
        import torch

        from hazardformer.models.attributions import integrated_gradients
        from hazardformer.models.threads import cores

        if not len(inputs):
            count = len(causes) * len(window.times)
            return np.empty((0, count, 0)), np.empty((0, count))

        def starts_of(rows: slice) -> "list[Tensor]":
            if reference is None:
                x, *history = map(torch.zeros_like, self.tensors(inputs[:1]))
            else:
                x, *history = self.tensors(reference if len(reference) == 1 else reference[rows])
            # A measurement starts from the reference's one value, at each of the person's visits.
            return [x, history[0][..., :1]] if history else [x]

        def of_block(block: slice) -> tuple[np.ndarray, np.ndarray]:
            tensors = self.tensors(inputs[block])
            starts = list(map(torch.Tensor.expand_as, starts_of(block), tensors))
            # Covariates and measured values move along the path, and the times of visits do not.
            moving, fixed = tensors[: len(starts)], tensors[len(starts) :]
            people = np.arange(*block.indices(len(inputs)))

            def risks(hazard: "Tensor", rows: Any = slice(None)) -> "Tensor":
                return window.risk(hazard, people[rows], torch.as_tensor)[:, causes].flatten(1)

            @torch.enable_grad()  # also inside a caller's `no_grad`
            def gradients(points: Any, rows: np.ndarray, needed: "Tensor") -> "list[Tensor]":
                own = [tensor[rows] for tensor in fixed]
                return self._gradients(lambda hazard: risks(hazard, rows) * needed, points, own)

            with torch.no_grad():
                at_start = risks(self._function(*starts, *fixed)).numpy()
                rise = risks(self._function(*tensors)).numpy() - at_start
            return integrated_gradients(gradients, moving, starts, rise, self._block), at_start

        with cores() as spread:
            parts = spread(of_block, inputs.blocks(max(self._block // 2, 1)))
        contributions, reference_risks = map(np.concatenate, zip(*parts, strict=True))
        return contributions, reference_risks

    def _gradients(
        self,
        risks: "Callable[[Tensor], Tensor]",
        moving: "Sequence[Tensor]",
        fixed: "Sequence[Tensor]",
    ) -> "list[Tensor]":
        """Differentiate the `risks` of the hazards by each moving tensor: (risks, people, ...)."""
        from hazardformer.models.attributions import gradient_of_each

        moving = [tensor.requires_grad_() for tensor in moving]
        return gradient_of_each(risks(self._function(*moving, *fixed)), moving)

    @property
    def _function(self) -> "Callable[..., Tensor]":
        """The hazard function, built once for each fit."""
        if self._built is None or self._built[0] is not self.weights_:
            self._built = (self.weights_, self.hazard_function())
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
        import torch

        from hazardformer.models.threads import cores

        @torch.inference_mode()
        def apply(rows: slice) -> np.ndarray:
            return np.asarray(function(self.tensors(inputs[rows]), rows))

        with cores() as spread:
            return np.concatenate(spread(apply, inputs.blocks(self._block)))


def _summed_by_name(contributions: np.ndarray, names: list, index: pd.Index) -> pd.DataFrame:
    """Add up the inputs of one name. A model that reads no visits has fewer inputs than names."""
    table = pd.DataFrame(contributions.T, names[: contributions.shape[1]])
    return table.groupby(level=0, sort=False).sum(min_count=1).T.set_axis(index)
