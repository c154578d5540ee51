"""The two readings of the paper's network, and its sequences."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import torch
from support import people, quick
from torch import nn

from hazardformer import InputError, load
from hazardformer.models.attention import encoder_layer

LANDMARK = 2


def log_of(ids, codes=3, seed=0):
    """Ten records for each person, some after the landmark: a number, a category and events."""
    random = np.random.default_rng(seed)
    size = 10 * len(ids)
    events = [f"event {number}" for number in range(codes)]
    code = np.where(
        random.uniform(size=size) < 0.4,
        random.choice(["pressure", "smoking"], size),
        random.choice(events, size),
    )
    value = np.full(size, None)
    value[code == "pressure"] = random.normal(120, 10, size)[code == "pressure"]
    value[code == "smoking"] = random.choice(["never", "past", "now"], size)[code == "smoking"]
    time = random.uniform(-4, 3, size)
    return pd.DataFrame({"id": np.repeat(ids, 10), "time": time, "code": code, "value": value})


@pytest.fixture(scope="module")
def fitted():
    data = people(300).drop(columns="marker")
    log = log_of(data["id"].to_numpy())
    model = quick("paper_transformer", steps=6, epochs=10, learning_rate=0.02)
    return model.fit(data, data, log, LANDMARK), data.head(20), log[log["id"].isin(data["id"][:20])]


def test_the_faster_encoder_gives_what_torch_gives():
    torch.manual_seed(0)
    layer = encoder_layer(8).double()
    for weight in layer.parameters():
        nn.init.normal_(weight)
    tokens = torch.randn(3, 5, 8, dtype=torch.float64)
    torch.testing.assert_close(layer(tokens), nn.TransformerEncoderLayer.forward(layer, tokens))


def test_each_reading_is_saved_and_an_old_model_keeps_its_own(tmp_path):
    data = people()
    for tokens in ("steps", "covariates"):
        model = quick("paper_transformer", tokens=tokens, steps=6).fit(data, data)
        model.save(tmp_path)
        np.testing.assert_array_equal(load(tmp_path).predict(data), model.predict(data))
    assert load(Path(__file__).parent / "format_1/paper_transformer").tokens == "covariates"
    with pytest.raises(InputError, match="tokens"):
        quick("paper_transformer", tokens="people").fit(data, data)


def test_the_sequence_by_hand(fitted):
    model, X, _ = fitted
    preprocessor = model.preprocessor_
    typical_age = preprocessor.typical_age * preprocessor.time_unit
    log = pd.DataFrame(
        [(4, "pressure", 100), (1, "pressure", 110), (0, "pressure", 130), (1, "event 0", None)],
        columns=["age", "code", "value"],
    )
    log = log.assign(id=X["id"][0], time=LANDMARK - typical_age * log.pop("age"))
    past = model.tensors(preprocessor.transform(X.head(2), log, LANDMARK))[1].numpy()
    pressure = past[0, model._codes_read.index("pressure")]
    np.testing.assert_allclose(pressure / -pressure[0], [-1, -1, *[-2 / 3] * 4], rtol=1e-5)
    event = past[0, model._codes_read.index("event 0")]
    np.testing.assert_allclose(event, np.log([2, 2, 1, 1, 1, 1]), rtol=1e-6)
    assert not past[1].any()


def test_a_record_after_the_landmark_never_counts(fitted, tmp_path):
    model, X, log = fitted
    model.save(tmp_path)
    known = log[log["time"] <= LANDMARK]
    np.testing.assert_array_equal(
        load(tmp_path).predict_risk(X, [5], known), model.predict_risk(X, [5], log)
    )


def test_contributions_with_a_sequence_add_up(fitted):
    model, X, log = fitted
    table = model.explain(X, 1, 5, log)
    risk = model.predict_risk(X, [5], log)[:, 0, 0]
    np.testing.assert_allclose(table.sum(axis=1) + table.attrs["reference_risk"], risk, atol=1e-6)
    assert model.attribute(X, 5, log)[1]["pressure (history)"].abs().max() > 0


def test_many_codes_give_few_series():
    data = people(3000).drop(columns="marker")
    log = log_of(data["id"].to_numpy(), codes=1000)
    numbers = np.random.default_rng(0).uniform(size=len(log))
    log["value"] = log["value"].mask(log["code"].str.fullmatch(r"event \d\d"), numbers)
    model = quick("paper_transformer", steps=3, epochs=1).fit(data, data, log, LANDMARK)
    assert len(model.preprocessor_.channels) > len(model._codes_read) == 64
    assert np.isfinite(model.predict_risk(data.head(), [5], log)).all()
