"""The default model: a small Bayesian neural network for the hazards of competing events.

Start with `network`, which states the network and its loss in plain torch, and with `priors`.

=================  =========================================================================
`estimator`        `HazardTransformer`, which joins the rest
`tokens`, `size`   What the network reads, and how large it is
`scale_mixture`    From standard normal coordinates to weights with heavy-tailed priors
`sampling`         The schedule and the batches of the chains; `dynamics` is one update
`gradients`        The gradient of the loss, by torch on a GPU or by the kernels on a CPU
`posterior`        Predicting from the draws; `legacy` reads those of older saved models
`layers`, `graph`  The same network as a list of layers, which the kernels run
`kernels`          Each kind of layer and its derivative, on the vectors of `lanes`
`passes`           Compiled loops over people; `multinomial` has the one for training, and
                   `illness_death` the one for a panel
`history_reader`   What it takes from a history: `group_summaries`, and the self-attention of
                   `sequence_encoder` and `sequence_training`
=================  =========================================================================
"""

from hazardformer.models.transformer.estimator import HazardTransformer

__all__ = ["HazardTransformer"]
