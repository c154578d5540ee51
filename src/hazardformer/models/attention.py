"""The layer of self-attention that the Transformers share."""

from typing import Any

from torch import Tensor, nn
from torch.nn import functional as F


def encoder_layer(width: int, heads: int = 1) -> nn.TransformerEncoderLayer:
    """Return the encoder layer of Vaswani et al. 2017, for tokens (people, tokens, width).

    Its feed-forward part is as wide as a token. It has no dropout, since training stops early.
    Pass `src_key_padding_mask` to hide the tokens that only fill up a short sequence.
    """
    return _EncoderLayer(width, heads, width, dropout=0, batch_first=True)


class _EncoderLayer(nn.TransformerEncoderLayer):
    """torch's layer, with a faster way to the same result for one head without a mask.

    The matrices of queries and keys are multiplied first, and so are those of values and output.
    Each token then meets two matrices, not four. The keys' bias cancels in the softmax.
    """

    def forward(self, src: Tensor, *masks: Any, **options: Any) -> Tensor:
        attention = self.self_attn
        if attention.num_heads > 1 or masks or options:
            return super().forward(src, *masks, **options)
        query, key, value = attention.in_proj_weight.chunk(3)
        query_bias, _, value_bias = attention.in_proj_bias.chunk(3)
        key = key / attention.embed_dim**0.5
        scores = F.linear(src, key.T @ query, query_bias @ key) @ src.mT
        output = attention.out_proj
        attended = F.linear(scores.softmax(-1) @ src, output.weight @ value, output(value_bias))
        tokens = self.norm1(src + attended)
        return self.norm2(tokens + self.linear2(self.linear1(tokens).relu()))
