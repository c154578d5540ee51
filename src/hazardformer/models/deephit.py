"""DeepHit, in the form that Oliver et al. 2024 compare their Transformer with."""

import torch
from torch import Tensor, nn

from hazardformer.models.early_stopping import EarlyStopped, zero_linear
from hazardformer.models.parameters import Count, Device, Horizon, Rate, Seed, Steps


class DeepHit(EarlyStopped):
    """A network with one hidden layer for each cause, which gives a hazard for each step.

    Parameters
    ----------
    width : int, default 64
        The number of hidden units for each cause.
    learning_rate : float, default 0.01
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

    Notes
    -----
    For the coded covariates x, the logit and the hazard of cause k in step t are::

        f[k, t] = c[k, t] + (B[k] relu(A[k] x + a[k]))[t]
        h[k, t] = exp(f[k, t]) / (1 + sum over causes j of exp(f[j, t]))

    With e the share of a step for which a person was at risk, and d = 1 for their event, training
    minimises::

        -sum over people, causes and steps of d log(h) + (e - d) log(1 - h)

    A sixth of the training rows, and at most 4,000, are held out to decide when to stop. Each
    cause's logits are then shifted so that its expected events equal the observed ones.

    This is the form that Oliver et al. use. The original of Lee et al. also has layers that the
    causes share and a ranking loss, and gives the chance of each event time, not hazards.

    Hazards need not be proportional. Censoring and entry must be independent of the events, given
    the covariates. The model gives no intervals.

    References
    ----------
    Lee C, Zame WR, Yoon J, van der Schaar M (2018). DeepHit: a deep learning approach to survival
    analysis with competing risks. AAAI 32.

    Oliver M et al. (2024). A transformer model for cause-specific hazard prediction. BMC
    Bioinformatics 25:175.

    Examples
    --------
    >>> from hazardformer import DeepHit, simulate
    >>> cohort = simulate(300)
    >>> model = DeepHit(epochs=2, device="cpu").fit(cohort.X, cohort.y)
    >>> model.predict_risk(cohort.X[:4], times=[10, 20]).shape  # people, causes, times
    (4, 3, 2)
    """

    name = "deephit"
    label = "DeepHit"
    colour = "#999933"
    dash = (0, (5, 1, 1, 1))

    def __init__(
        self,
        width: Count = 64,
        learning_rate: Rate = 0.01,
        batch_size: Count = 128,
        epochs: Count = 200,
        patience: Count = 10,
        steps: Steps = 30,
        device: Device = "auto",
        random_state: Seed = 0,
        horizon: Horizon = None,
    ) -> None:
        super().__init__(
            width, learning_rate, batch_size, epochs, patience, steps, device, random_state, horizon
        )

    def describe(self) -> str:
        layers = f"one hidden layer of {self.width} units for each cause"
        return f"{layers}, {self._describe_training()}."

    def _network(self, covariates: int, causes: int, steps: int) -> nn.Module:
        return _DeepHitLayers(covariates, causes, steps, self.width)


class _DeepHitLayers(nn.Module):
    def __init__(self, covariates: int, causes: int, steps: int, width: int) -> None:
        super().__init__()
        self.causes = nn.ModuleList(
            nn.Sequential(nn.Linear(covariates, width), nn.ReLU(), zero_linear(width, steps))
            for _ in range(causes)
        )

    def forward(self, x: Tensor) -> Tensor:
        return torch.stack([cause(x) for cause in self.causes], dim=1)
