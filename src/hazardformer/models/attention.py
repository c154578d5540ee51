"""The layer of self-attention that the Transformers share."""

from torch import nn


def encoder_layer(width: int, heads: int = 1) -> nn.TransformerEncoderLayer:
    """Return the encoder layer of Vaswani et al. 2017, for tokens (people, tokens, width).

    Its feed-forward part is as wide as a token. It has no dropout, since training stops early.
    Pass `src_key_padding_mask` to hide the tokens that only fill up a short sequence.
    """
    return nn.TransformerEncoderLayer(width, heads, width, dropout=0, batch_first=True)
