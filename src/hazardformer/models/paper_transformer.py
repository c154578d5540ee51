"""The Transformer of Oliver et al. 2024."""

import torch
from torch import Tensor, nn

from hazardformer.models.neural import EarlyStopped, zero_linear


class PaperTransformer(EarlyStopped):
    """One encoder layer with one head, and a linear decoder. Parameters as for `EarlyStopped`.

    The paper leaves its tokens open. This follows its appendix, which attends over the
    variables plus one element for time: with a single token, attention would do nothing.
    """

    name = "paper_transformer"

    def describe(self) -> str:
        return (
            f"the network of Oliver et al. 2024, with one encoder layer {self.width} wide, "
            f"{self._training}."
        )

    def _network(self, covariates: int, causes: int, steps: int) -> nn.Module:
        return _Network(covariates, causes, steps, self.width)


class _Network(nn.Module):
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
        angle = torch.arange(covariates + 1)[:, None] / 10_000 ** (index / width)
        self.register_buffer("encoding", torch.where(index % 2 == 0, angle.sin(), angle.cos()))

    def forward(self, x: Tensor) -> Tensor:
        embedded = x[:, :, None] * self.slope + self.offset
        tokens = torch.cat([embedded, self.time.expand(len(x), -1, -1)], dim=1)
        latent = self.encoder(tokens.tanh() * (1 + self.encoding))
        # Dividing by the number of tokens lets one learning rate serve any number of covariates.
        return self.decoder(latent.flatten(1) / latent.shape[1]).unflatten(1, self.shape)
