"""Classical survival statistics that both the models and the evaluation build on.

Start with `outcomes` and `risk_sets`. The other modules are in four groups:

- Curves and their tests: `aalen_johansen`, `gray`.
- Time: `near_ties`, `waves`, `grid`, `step_shapes`, `hazards`.
- Censoring weights: `censoring`, then `censoring_model`, which chooses among them.
- Regression: `likelihood`, then `regression`, which chooses among `cox`, `grouped_time` and
  `fine_gray`. `shrinkage`, `splines`, `sandwich` and `rao_scott` serve their fits.

These words are used throughout:

case
    A person with an event of the cause in question.
term
    A column of a regression's design matrix. In `influence`, it is one person's part of a mean.
wave
    One of a few times at which all outcomes are recorded, such as a yearly examination.
jump
    The increment of a step function, such as a cumulative hazard, at one time.
passed
    A time, given as the number of distinct exit times up to it. It is an index into a curve.
simple sample
    A cohort without sampling weights or clusters.
S, F, G
    All-cause survival, a cause's cumulative incidence, and the chance of still being followed.
    S(u-) is the value just before u.
"""
