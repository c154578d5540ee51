"""What raised or lowered one person's risks, against a person of typical values."""

import numpy as np
import pandas as pd

from hazardformer.models import DifferentiableModel
from hazardformer.models.query import Query
from hazardformer.production.serving.people import CheckedPeople

_RANDOM_ORDERS = 8  # and their reverses: few enough for an answer at once


def contributions(person: CheckedPeople, time: float) -> pd.DataFrame:
    """Return a row for each cause, which sums to the person's risk less the typical person's."""
    model = person.model
    if not isinstance(model, DifferentiableModel):
        return shapley_values(person, time)
    rows = model.explanations_for(Query(person.X, **person.arguments), [time])
    return pd.concat([row.iloc[0] for row in rows], axis=1).T


def shapley_values(person: CheckedPeople, time: float) -> pd.DataFrame:
    """Give the typical person this person's values one by one, and average over several orders.

    This needs no gradients.
    """
    fitted = person.model.preprocessor_
    used = {*person.X, *(() if person.visits is None else person.visits["code"])}
    typical = {name: value for name, value in fitted.reference({}).items() if name in used}
    columns = len(typical)
    random = np.random.default_rng(0)
    # turns[order, column] is the step at which the column gets the person's own value.
    turns = np.array([random.permutation(columns) for _ in range(_RANDOM_ORDERS)])
    turns = np.vstack([turns, columns - 1 - turns])
    changed = turns[:, None] < np.arange(columns + 1)[:, None]  # (orders, steps, columns)
    has_own_value = changed.reshape(len(turns) * (columns + 1), columns)
    steps = pd.RangeIndex(len(has_own_value), name="id").to_frame(index=False)
    names = pd.Index(list(typical))

    X = steps.merge(person.X, how="cross")
    for name in person.X:
        X[name] = X[name].where(has_own_value[:, names.get_loc(name)], typical[name])
    visits = None
    if person.visits is not None:
        visits = steps.merge(person.visits.drop(columns="id"), how="cross")
        own = has_own_value[visits["id"], names.get_indexer(visits["code"])]
        visits["value"] = visits["value"].where(own, visits["code"].map(typical))
        # The typical person has had no event.
        visits = visits[own | ~visits["code"].isin(fitted.event_codes)]
    entry = None if person.entry is None else person.entry[0]
    risk = person.model.predict_risk(X, [time], visits, person.landmark, entry=entry)
    gains = np.diff(risk.reshape(len(turns), columns + 1, -1), axis=1)
    shares = np.take_along_axis(gains, turns[..., None], axis=1).mean(axis=0)
    return pd.DataFrame(shares.T, columns=list(typical))
