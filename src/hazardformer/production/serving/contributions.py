"""What raised or lowered one person's risks, against a person of typical values."""

import numpy as np
import pandas as pd

from hazardformer.models import DifferentiableModel
from hazardformer.production.serving.people import People

_ORDERS = 8


def contributions(person: People, time: float) -> pd.DataFrame:
    """Return a row for each cause, which sums to the person's risk less the typical person's."""
    model = person.model
    if isinstance(model, DifferentiableModel):
        rows = [model.explain(person.X, cause, time, **person.at) for cause in model.causes_]
        return pd.concat([row.iloc[0] for row in rows], axis=1).T
    return _shapley(person, time)


def _shapley(person: People, time: float) -> pd.DataFrame:
    """Without gradients, give the typical person these values one by one, in several orders."""
    typical = person.model.preprocessor_.reference({})
    random, count = np.random.default_rng(0), len(typical)
    turns = np.array([random.permutation(count) for _ in range(_ORDERS)])
    turns = np.vstack([turns, count - 1 - turns])  # each order, and its reverse
    is_own = turns[:, None] < np.arange(count + 1)[:, None]  # (orders, steps, columns)
    own = pd.DataFrame(is_own.reshape(-1, count), columns=list(typical))

    def mixed(table: pd.DataFrame) -> pd.DataFrame:
        rows = own.index.to_frame(name="id").merge(table.drop(columns="id"), how="cross")
        for name in typical.keys() & set(table):
            rows[name] = rows[name].where(own[name].to_numpy()[rows["id"]], typical[name])
        return rows

    visits = None if person.visits is None else mixed(person.visits)
    entry = None if person.entry is None else person.entry[0]
    X = mixed(person.X.reset_index())
    risk = person.model.predict_risk(X, [time], visits, person.landmark, entry=entry)
    gains = np.diff(risk.reshape(len(turns), count + 1, -1), axis=1)
    shares = np.take_along_axis(gains, turns[..., None], axis=1).mean(0)
    return pd.DataFrame(shares.T, columns=list(typical))
