"""The Transformer of Oliver et al. 2024."""

import torch
from torch import Tensor, nn

from hazardformer.models.early_stopping import EarlyStopped, zero_linear

_LONGEST_WAVELENGTH = 10_000  # of the positional encoding, as in Vaswani et al. 2017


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

    Notes
    -----
    The paper does not say what its tokens are. This class follows its appendix, which attends over
    the variables and one more element for time. For the coded covariates x, with P a sinusoidal
    encoding of the position::

        token[j] = tanh(x[j] a[j] + b[j]) (1 + P[j])      (x is 0 in the token for time)
        f        = c + B flatten(encoder(tokens)) / number of tokens
        h[k, t]  = exp(f[k, t]) / (1 + sum over causes j of exp(f[j, t]))

    Here h[k, t] is the hazard of cause k in step t. The encoder is one standard layer with one
    head. The loss and the early stopping are those of `DeepHit`.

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

    def describe(self) -> str:
        return (
            f"the network of Oliver et al. 2024, with one encoder layer {self.width} wide, "
            f"{self._describe_training()}."
        )

    def _network(self, covariates: int, causes: int, steps: int) -> nn.Module:
        return _PaperLayers(covariates, causes, steps, self.width)


class _PaperLayers(nn.Module):
    encoding: Tensor

    def __init__(self, covariates: int, causes: int, steps: int, width: int) -> None:
        super().__init__()
        self.slope = nn.Parameter(torch.randn(covariates, width) / 2)
        self.offset = nn.Parameter(torch.randn(covariates, width) / 2)
        self.time = nn.Parameter(torch.randn(1, width) / 2)
        self.encoder = nn.TransformerEncoderLayer(width, 1, width, dropout=0, batch_first=True)
        self.decoder = zero_linear((covariates + 1) * width, causes * steps)
        self.shape = (causes, steps)
        index = torch.arange(width)
        angle = torch.arange(covariates + 1)[:, None] / _LONGEST_WAVELENGTH ** (index / width)
        self.register_buffer("encoding", torch.where(index % 2 == 0, angle.sin(), angle.cos()))

    def forward(self, x: Tensor) -> Tensor:
        embedded = x[:, :, None] * self.slope + self.offset
        tokens = torch.cat([embedded, self.time.expand(len(x), -1, -1)], dim=1)
        latent = self.encoder(tokens.tanh() * (1 + self.encoding))
        # Dividing by the number of tokens lets one learning rate serve any number of covariates.
        return self.decoder(latent.flatten(1) / latent.shape[1]).unflatten(1, self.shape)
