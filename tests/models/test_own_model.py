"""A model that a user writes outside the package."""

from typing import Annotated

import numpy as np
import pytest
from pydantic import Field
from sklearn.neighbors import NearestNeighbors
from support import people

from hazardformer import CauseSpecificCox, FitError, InputError, load
from hazardformer.common.model_traits import ModelTraits
from hazardformer.models import MODELS, HazardModel, RiskModel, traits_of
from hazardformer.survival.aalen_johansen import AalenJohansenCurve

DATA, NEW = people(400), people(300, seed=1)


class Strata(RiskModel):
    """The Aalen-Johansen risks of the people around the nearest of a few centres."""

    name = "strata"

    def __init__(self, centres: Annotated[int, Field(ge=1)] = 8, metric: str = "euclidean"):
        self.centres = centres
        self.metric = metric

    def _fit(self, training):
        centres = training.inputs.x[: self.centres]
        nearest = self._nearest(centres, training.inputs)
        curves = [AalenJohansenCurve(training.outcomes[nearest == k]) for k in range(self.centres)]
        return {"centres": centres, "risks": np.array([c.at(self.time_grid_) for c in curves])}

    def _risk(self, inputs):
        return self.weights_["risks"][self._nearest(self.weights_["centres"], inputs)]

    def _nearest(self, centres, inputs):
        search = NearestNeighbors(n_neighbors=1, metric=self.metric).fit(centres)
        return search.kneighbors(inputs.x, return_distance=False)[:, 0]


def test_a_model_of_risks_alone_fits_predicts_scores_and_is_saved(tmp_path):
    model = Strata(metric="manhattan").with_seed(3).fit(DATA, DATA)
    assert not isinstance(model, HazardModel)
    risk = model.predict_risk(NEW, [3, 9])
    left = (risk[..., 1:] - risk[..., :1]) / (1 - risk[..., :1].sum(1, keepdims=True))
    np.testing.assert_allclose(model.predict_risk(NEW, [9], given=3), left, atol=1e-12)
    assert -0.2 < model.score(NEW, NEW) < -0.1
    model.save(tmp_path)
    again = load(tmp_path)
    assert (type(again), again.metric) == (Strata, "manhattan")
    np.testing.assert_array_equal(again.predict_risk(NEW, [3, 9]), risk)


@pytest.mark.parametrize(
    ("design", "words"),
    [({"entry": DATA["time"] / 2}, "delayed entry"), ({"weight": DATA["id"]}, "sampling weights")],
)
def test_a_design_that_a_model_does_not_declare_is_refused(design, words):
    y = DATA[["time", "event"]].assign(**design)
    with pytest.raises(FitError, match=f"cannot allow for {words}"):
        Strata().fit(DATA[DATA["time"] > 0], y[DATA["time"] > 0])


def test_the_constructor_is_the_schema():
    class Mixed(Strata):
        def __init__(
            self,
            rule: str = "a",
            floor: float = 0.0,
            exact: bool = False,
            cuts: list[float] | None = None,
            anything=None,
            random_state=None,
        ): ...

    chosen = {"rule": "b", "floor": 0.0, "exact": True, "cuts": [1.5], "anything": None}
    assert Mixed.parameter_schema().checked(chosen).model_dump() == chosen
    with pytest.raises(InputError, match=r"'centres'.*greater than or equal to 1"):
        Strata.parameter_schema().checked({"centres": 0})
    assert MODELS["deephit"]().with_seed(7).random_state == 7


def test_a_subclass_comes_back_as_itself_or_not_at_all(tmp_path):
    class Halved(CauseSpecificCox):
        def hazard_function(self):
            whole = super().hazard_function()
            return lambda *tensors: whole(*tensors) / 2

    Halved().fit(DATA, DATA).save(tmp_path)
    assert (Halved.name, type(load(tmp_path))) == ("Halved", Halved)
    Halved.name = "another"
    with pytest.raises(InputError, match="Halved, which is not imported"):
        load(tmp_path)


def test_a_class_declares_its_own_look_and_inherits_none():
    class Variant(CauseSpecificCox):
        label = "A variant"

    assert (traits_of("cox").label, traits_of("cox").simplicity) == ("Cox", 3)
    assert traits_of("Variant") == ModelTraits("A variant", "A variant")
    assert traits_of("no such class").label == "no such class"


def test_the_name_of_a_built_in_model_is_not_free(tmp_path):
    CauseSpecificCox().fit(DATA, DATA).save(tmp_path)
    with pytest.raises(TypeError, match="'cox' belongs to"):
        type("Mine", (CauseSpecificCox,), {"name": "cox"})
    assert type(load(tmp_path)) is CauseSpecificCox
