"""What the Transformer takes from a history, beyond the summaries that every model gets."""

from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Self

import numpy as np
import torch
from torch import Tensor

from hazardformer.models.model_file import Weights
from hazardformer.models.threads import reproducible
from hazardformer.models.transformer.group_summaries import GroupSummaries
from hazardformer.models.transformer.sequence_encoder import SequenceEncoder, Vocabulary
from hazardformer.preprocessing.code_groups import NO_GROUP, group_codes
from hazardformer.preprocessing.history import History
from hazardformer.preprocessing.other_summaries import OtherSummaries
from hazardformer.preprocessing.preprocessor import Preprocessor
from hazardformer.preprocessing.training_set import TrainingSet

PREFIX = "history "  # of the names of its saved arrays


@dataclass(frozen=True)
class HistoryReader:
    """Gives each row's `features`: its other summaries, those of groups, and the encoders' shifts.

    The summaries are further columns of the network. Each encoder shifts each cause's logit.
    """

    preprocessor: Preprocessor
    others: OtherSummaries
    groups: GroupSummaries | None = None
    vocabulary: Vocabulary | None = None
    encoders: list[SequenceEncoder] = field(default_factory=list)

    @classmethod
    def fit(cls, training: TrainingSet) -> Self:
        """Choose the summaries. Encoders are added once the network is fitted."""
        assert training.inputs.history is not None
        groups = group_codes(training.inputs.history)
        grouped = np.flatnonzero(groups != NO_GROUP)
        return cls(
            training.preprocessor,
            OtherSummaries.fit(training, skipped_codes=grouped),
            GroupSummaries.fit(groups, training) if len(grouped) else None,
        )

    @classmethod
    def saved(cls, preprocessor: Preprocessor, weights: Weights, causes: int) -> Self:
        """Read what `weights` wrote."""
        own = _under(PREFIX, weights)
        groups = GroupSummaries.saved(own) if "groups" in own else None
        self = cls(preprocessor, OtherSummaries.saved(preprocessor, own), groups)
        if "symbols" not in own:
            return self
        vocabulary = Vocabulary(own["symbols"], own["length"].item(), preprocessor.typical_age)
        encoders: list[SequenceEncoder] = []
        while state := _under(f"encoder {len(encoders)} ", own):
            with reproducible(0):  # building a network must not disturb the user's random numbers
                encoder = SequenceEncoder(vocabulary.symbols.max(), causes)
            encoder.load_state_dict({name: torch.tensor(array) for name, array in state.items()})
            encoders.append(encoder.requires_grad_(False))
        return replace(self, vocabulary=vocabulary, encoders=encoders)

    def weights(self) -> Weights:
        """Return the arrays to save."""
        own = self.others.weights() | (self.groups.weights() if self.groups else {})
        if self.vocabulary is not None:
            own |= {
                "symbols": self.vocabulary.symbols,
                "length": np.array([self.vocabulary.length]),
            }
        for number, encoder in enumerate(self.encoders):
            own |= {f"encoder {number} {k}": v.numpy() for k, v in encoder.state_dict().items()}
        return {PREFIX + name: array for name, array in own.items()}

    @property
    def roles(self) -> list[list[str]]:
        """The roles of each token's columns, as in `Encoder.roles`."""
        columns = self.preprocessor.covariates.columns
        further = ["linear"] * len(self.others) + (self.groups.roles if self.groups else [])
        return [columns[number].roles for number in self._covariates] + [[r] for r in further]

    def describe(self) -> list[str]:
        """Name the parts that this fit has."""
        parts = ["summaries of the history"]
        if self.groups is not None:
            count = self.groups.groups.max() + 1
            parts.append(f"summaries of {count} groups of codes (learned from their co-occurrence)")
        if self.vocabulary is not None:
            parts.append(
                f"a layer of self-attention over the latest {self.vocabulary.length} records "
                "(trained separately, and stopped early on held-out training rows)"
            )
        return parts

    def features(self, history: History) -> Tensor:
        """Return (rows, features). Those of groups and encoders are 0 without records."""
        features = [np.nan_to_num(self.others.columns(history))]
        if self.groups is not None:
            features.append(self.groups.columns(history))
        if self.encoders:
            features.append(self._shifts_by_record(history)[0].sum(1))
        return torch.as_tensor(np.hstack(features), dtype=torch.float32)

    def network_inputs(self, x: Tensor, features: Tensor) -> tuple[Tensor, Tensor | None]:
        """Return the network's columns (rows, columns), and shifts (encoders, causes, rows)."""
        others, groups, shifts = features.tensor_split(self._ends, dim=1)
        if self.groups is not None:
            groups = self.groups.centred(groups)
        columns = torch.cat([x[:, self._columns], others, groups], dim=1)
        return columns, shifts.T.unflatten(0, (len(self.encoders), -1)) if self.encoders else None

    def among_codes(
        self, contributions: np.ndarray, history: History, reference: History | None
    ) -> np.ndarray:
        """Divide contributions (rows, risks, features) among the codes behind the features."""
        of_others, of_groups, of_shifts = np.split(contributions, self._ends, axis=2)
        by_code = np.zeros((*contributions.shape[:2], len(history.codes)))
        np.add.at(by_code.T, self.others.terms[:, 0], of_others.T)
        if reference is not None and len(reference) == 1:
            reference = reference[np.zeros(len(history), int)]
        if self.groups is not None:
            counts = (history.counts() + (0 if reference is None else reference.counts())).toarray()
            for risk in range(by_code.shape[1]):
                by_code[:, risk] += self.groups.among_codes(of_groups[:, risk], counts)
        if self.encoders:
            # A shift is a sum over records, so each record has its exact part in the contribution.
            parts, codes = self._shifts_by_record(history)
            if reference is not None:
                reference_parts, reference_codes = self._shifts_by_record(reference)
                parts = np.hstack([parts, -reference_parts])
                codes = np.hstack([codes, reference_codes])
            change = parts.sum(1, dtype=float)[:, None]
            per_unit = np.divide(of_shifts, change, np.zeros_like(of_shifts), where=change != 0)
            rows = np.arange(len(history))[:, None]
            np.add.at(by_code.swapaxes(1, 2), (rows, codes), parts @ per_unit.swapaxes(1, 2))
        return by_code

    def _shifts_by_record(self, history: History) -> tuple[np.ndarray, np.ndarray]:
        """Return each record's part (rows, records, encoders times causes), and its code."""
        assert self.vocabulary is not None
        records, codes = self.vocabulary.read(history)
        with torch.no_grad():
            return torch.cat([encoder(*records) for encoder in self.encoders], 2).numpy(), codes

    @property
    def _ends(self) -> list[int]:
        """Where the features of groups begin, and those of the encoders."""
        return [len(self.others), len(self.others) + (len(self.groups.terms) if self.groups else 0)]

    @property
    def _covariates(self) -> np.ndarray:
        """The numbers of the preprocessor's covariates that the network takes."""
        every = np.arange(len(self.preprocessor.covariates.columns))
        return every if self.groups is None else self.groups.covariates

    @cached_property
    def _columns(self) -> np.ndarray:
        widths = [column.width for column in self.preprocessor.covariates.columns]
        return np.flatnonzero(np.isin(np.arange(len(widths)).repeat(widths), self._covariates))


def _under(prefix: str, weights: Weights) -> Weights:
    return {n.removeprefix(prefix): array for n, array in weights.items() if n.startswith(prefix)}
