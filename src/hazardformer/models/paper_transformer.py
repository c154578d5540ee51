"""The Transformer of Oliver et al. 2024, in two readings of what its tokens are."""

from collections import Counter
from typing import Literal

import numpy as np
import torch
from torch import Tensor, nn

from hazardformer.models.attention import encoder_layer
from hazardformer.models.early_stopping import EarlyStopped, zero_linear
from hazardformer.models.parameters import Count, Device, Horizon, Rate, Seed, Steps
from hazardformer.preprocessing.history import History, Series
from hazardformer.preprocessing.preprocessor import Inputs

_LONGEST_WAVELENGTH = 10_000  # of the positional encoding, as in Vaswani et al. 2017
_SHARE_FOR_TIME = 0.25  # of a token's width; the paper leaves the covariates "slightly" less
_TIME_SLOPE = 3.0  # the SD at the start, so that each unit of time turns within part of the steps
_PEOPLE_IN_A_BLOCK = 128  # whose tokens stay in the processor's cache

# Saved models depend on these two. The ages are multiples of the records' typical age, oldest
# first. They are not round, so that no regular visit lies on a boundary.
_PAST_AGES = 2 ** np.arange(1.5, -4, -1)
_MOST_SERIES = 64  # about as many as a token can hold, which also bounds the memory


class PaperTransformer(EarlyStopped):
    """The network of Oliver et al. 2024: one self-attention layer, and a linear decoder.

    Parameters
    ----------
    width : int, default 64
        The size of each token, and of the encoder's feed-forward layer.
    learning_rate : float, default 0.003
        The step size of Adam.
    batch_size : int, default 128
        The rows in each update.
    epochs : int, default 200
        The most passes over the training rows.
    patience : int, default 10
        Training stops after this many checks without improvement on the held-out rows. A check
        follows each epoch, or each 50 updates if that is sooner.
    steps : int, default 30
        The number of steps to cut continuous times into.
    device : str, default "auto"
        Where to train: "cpu", "cuda", or "auto" for a GPU if there is one.
    random_state : int, RandomState or None, default 0
        The seed.
    horizon : float, optional
        The time by which `predict` and `score` take risks. By default the last of `horizons_`.
    tokens : {"steps", "covariates"}, default "steps"
        What the encoder attends over: the time steps, as in the paper's main text, or the coded
        covariates, as in its appendix. Only "steps" reads a history as a sequence.

    Notes
    -----
    The paper does not say what its tokens are. By default, there is one for each time step t. With
    x[t] the coded covariates, P a sinusoidal encoding of the position, and (u, v) for u beside v::

        token[t] = tanh((A x[t] + a, b t + c)) (1 + P[t])
        f[k, t]  = d[k, t] + B[k] encoder(tokens)[t]
        h[k, t]  = exp(f[k, t]) / (1 + sum over causes j of exp(f[j, t]))

    Here h[k, t] is the hazard of cause k in step t. The encoder is one standard layer with one
    head, and all steps share the decoder B. The loss and the early stopping are those of `DeepHit`.

    Without a history, x[t] is the same in all steps. With one, six tokens for times before the
    landmark come first. In these, x[t] also holds each measurement's value at that time less its
    last value, and the logarithm of one plus each event's count since then. At most 64 such series
    are read, of the codes that have the most summaries among the covariates.

    With ``tokens="covariates"`` there is a token for each coded column j, and one for time::

        token[j] = tanh(x[j] a[j] + b[j]) (1 + P[j])      (x is 0 in the token for time)
        f        = d + B flatten(encoder(tokens)) / number of tokens

    Hazards need not be proportional. Censoring and entry must be independent of the events, given
    the covariates. The model gives no intervals.

    References
    ----------
    Oliver M et al. (2024). A transformer model for cause-specific hazard prediction. BMC
    Bioinformatics 25:175.

    Vaswani A et al. (2017). Attention is all you need. NeurIPS 30.

    Examples
    --------
    >>> from hazardformer import PaperTransformer, simulate
    >>> cohort = simulate(300)
    >>> model = PaperTransformer(epochs=2, device="cpu").fit(cohort.X, cohort.y)
    >>> model.predict_risk(cohort.X[:4], times=[10, 20]).shape  # people, causes, times
    (4, 3, 2)
    """

    name = "paper_transformer"
    label = "Paper's Transformer"
    label_in_sentence = "the paper's Transformer"
    colour = "#e69f00"
    dash = (0, (1, 1))

    def __init__(
        self,
        width: Count = 64,
        learning_rate: Rate = 0.003,
        batch_size: Count = 128,
        epochs: Count = 200,
        patience: Count = 10,
        steps: Steps = 30,
        device: Device = "auto",
        random_state: Seed = 0,
        horizon: Horizon = None,
        tokens: Literal["steps", "covariates"] = "steps",
    ) -> None:
        super().__init__(
            width, learning_rate, batch_size, epochs, patience, steps, device, random_state, horizon
        )
        self.tokens = tokens

    def describe(self) -> str:
        tokens = "each time step" if self.tokens == "steps" else "each coded predictor"
        if self._codes_read:
            tokens += f" and for {len(_PAST_AGES)} times before the landmark"
        return (
            f"the network of Oliver et al. 2024, with a token for {tokens}, and one encoder layer "
            f"{self.width} wide, {self._describe_training()}."
        )

    def tensors(self, inputs: Inputs) -> tuple[Tensor, ...]:
        codes = list(dict.fromkeys(self._codes_read))
        if inputs.history is None or not codes:
            return super().tensors(inputs)
        ages = self.preprocessor_.typical_age * _PAST_AGES
        return (*super().tensors(inputs), torch.as_tensor(_past(inputs.history, codes, ages)))

    @property
    def _codes_read(self) -> list[str]:
        """The code behind each series of the sequence. A category has several."""
        if self.tokens == "covariates":
            return []
        preprocessor = self.preprocessor_
        series_of = Counter([*preprocessor.channels, *preprocessor.event_codes])
        summaries = Counter(summary.code for summary in preprocessor.summaries)
        codes: list[str] = []
        for code, _ in summaries.most_common():
            if len(codes) + series_of[code] <= _MOST_SERIES:
                codes += [code] * series_of[code]
        return codes

    @property
    def _block(self) -> int:
        return _PEOPLE_IN_A_BLOCK if self.tokens == "steps" else super()._block

    def _network(self, covariates: int, causes: int, steps: int) -> nn.Module:
        if self.tokens == "covariates":
            return _CovariateTokens(covariates, causes, steps, self.width)
        return _StepTokens(covariates, len(self._codes_read), causes, steps, self.width)


class _StepTokens(nn.Module):
    times: Tensor
    encoding: Tensor

    def __init__(self, covariates: int, series: int, causes: int, steps: int, width: int) -> None:
        super().__init__()
        time_width = int(_SHARE_FOR_TIME * width)
        self.embedding = nn.Linear(covariates, width - time_width)
        self.time_slope = nn.Parameter(_TIME_SLOPE * torch.randn(time_width))
        self.time_offset = nn.Parameter(self.time_slope.detach() * (2 * torch.rand(time_width) - 1))
        self.encoder = encoder_layer(width)
        self.decoder = zero_linear(width, causes)
        if series:
            self.past_embedding = nn.Parameter(torch.zeros(series, width - time_width))
        self.steps = steps
        count = steps + (len(_PAST_AGES) if series else 0)
        self.register_buffer("times", torch.linspace(-1, 1, count)[:, None])
        self.register_buffer("encoding", _positional_encoding(count, width))

    def forward(self, x: Tensor, past: Tensor | None = None) -> Tensor:
        now = self.embedding(x)[:, None]
        of_covariates = now.tanh().expand(-1, self.steps, -1)
        if past is not None:
            earlier = now + past.mT @ self.past_embedding
            of_covariates = torch.cat([earlier.tanh(), of_covariates], dim=1)
        of_time = (self.times * self.time_slope + self.time_offset).tanh()
        tokens = torch.cat([of_covariates, of_time.expand(len(x), -1, -1)], dim=2)
        latent = self.encoder(tokens * (1 + self.encoding))
        return self.decoder(latent)[:, -self.steps :].mT


class _CovariateTokens(nn.Module):
    encoding: Tensor

    def __init__(self, covariates: int, causes: int, steps: int, width: int) -> None:
        super().__init__()
        self.slope = nn.Parameter(torch.randn(covariates, width) / 2)
        self.offset = nn.Parameter(torch.randn(covariates, width) / 2)
        self.time = nn.Parameter(torch.randn(1, width) / 2)
        self.encoder = encoder_layer(width)
        self.decoder = zero_linear((covariates + 1) * width, causes * steps)
        self.shape = (causes, steps)
        self.register_buffer("encoding", _positional_encoding(covariates + 1, width))

    def forward(self, x: Tensor) -> Tensor:
        embedded = x[:, :, None] * self.slope + self.offset
        tokens = torch.cat([embedded, self.time.expand(len(x), -1, -1)], dim=1)
        latent = self.encoder(tokens.tanh() * (1 + self.encoding))
        # Dividing by the number of tokens lets one learning rate serve any number of covariates.
        return self.decoder(latent.flatten(1) / latent.shape[1]).unflatten(1, self.shape)


def _positional_encoding(tokens: int, width: int) -> Tensor:
    index = torch.arange(width)
    angle = torch.arange(tokens)[:, None] / _LONGEST_WAVELENGTH ** (index / width)
    return torch.where(index % 2 == 0, angle.sin(), angle.cos())


def _past(history: History, codes: list[str], ages: np.ndarray) -> np.ndarray:
    """Return how the series of these codes differed from now, at each age: (rows, series, ages).

    A row without a code's records has 0, and so has the reference person of an explanation.
    """
    found = []
    for number in map(history.codes.index, codes):
        if number < len(history.measurements.columns):
            channels = history.coded_series(number)
            found += [(series.rows, _less_last_value(series, ages)) for series in channels]
        else:
            series = history.series(number)
            found.append((series.rows, np.log1p(series.sums(series.age[:, None] < ages))))
    past = np.zeros((len(history), len(found), len(ages)), np.float32)
    for column, (rows, values) in enumerate(found):
        past[rows, column] = values
    return past


def _less_last_value(series: Series, ages: np.ndarray) -> np.ndarray:
    """Return the value known at each age, or else the first one, less the last value."""
    known = series.sums(series.age[:, None] >= ages).astype(int)
    places = series.first[:, None] + (known - 1).clip(min=0)
    return series.value[places] - series.value[series.last, None]
