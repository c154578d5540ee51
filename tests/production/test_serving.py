"""`POST /predict` and the server's guards, on servers of the tests' own at the loopback address."""

import http.client
import json
from contextlib import ExitStack

import numpy as np
import pandas as pd
import pytest
from dated_logs import DATED, dated_log
from servers import serving
from support import command, people, quick, written

from hazardformer import InputError, load, read_cohort, retrain, rollback, simulate
from hazardformer.production.serving import serve
from hazardformer.production.serving.contributions import contributions, shapley_values
from hazardformer.production.serving.people import CheckedPeople
from hazardformer.production.serving.result import PageRequest, person_result
from hazardformer.validation.held_out import fit

SCRIPT = "<script>alert(1)</script>"
DATA = people(400).rename(columns={"marker": SCRIPT}).assign(smokes=lambda d: d["id"] % 2)
PERSON = {"age": 81, SCRIPT: None, "sex": "M", "region": "west", "smokes": 1}


@pytest.fixture
def served():
    """Serve a folder until the test ends."""
    with ExitStack() as stack:
        yield lambda folder, **options: stack.enter_context(serving(folder, **options))


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("model")
    quick("transformer").fit(DATA, DATA).save(folder)
    return folder


def test_programs_get_the_risks_of_predict(served, folder, tmp_path):
    new = DATA[:20].rename(columns={"age": "AGE"})
    command("predict", folder, written(new, tmp_path / "new.csv"), "--out", tmp_path / "r.csv")
    answer = served(folder).predict(*json.loads(new.to_json(orient="records")))
    assert list(answer) == ["risks"]
    expected = pd.read_csv(tmp_path / "r.csv")
    pd.testing.assert_frame_equal(pd.DataFrame(answer["risks"]), expected, atol=1e-6)


def test_a_panels_model_gives_the_risks_of_onset(served, tmp_path):
    cohort = simulate(200, "panel")
    model = quick("cox").fit(cohort.X, cohort.y)
    model.save(tmp_path / "model")
    client = served(tmp_path / "model")
    person = cohort.X[:1]
    risks = client.risks(*person.to_dict("records"), horizons=[5])
    assert risks == pytest.approx(model.predict_risk(person, [5]).ravel())
    asked = PageRequest(person=person.to_dict("records")[0], times=[5])
    assert np.ravel(person_result(model, asked)["curves"][0]) == pytest.approx(risks)
    assert "that of its onset" in client.send(None, "/")[1]


def test_bad_input_gets_a_message_by_its_field(served, folder):
    client = served(folder)
    wrong = [
        PERSON | {"age": "old", "region": "east", "smokes": 2},
        PERSON | {"age": [1], "sex": {}, "id": []},
        {name.replace("age", "agee"): value for name, value in PERSON.items()},
        PERSON | {"age": 1e300},
    ]
    errors = client.predict(PERSON, *wrong, horizons=[500])["errors"]
    assert {(error.get("person"), error["field"]) for error in errors} == {
        (None, "horizons"),
        *((1, name) for name in ("age", "region", "smokes")),
        *((2, name) for name in ("age", "sex", "id")),
        (3, "age"),
        (4, "age"),
    }
    assert "Use one of north, south, west" in str(errors)
    for body, field in [
        ("{", "body"),
        ('{"people": []}', "people"),
        ('{"people": [3]}', "people.0"),
    ]:
        status, text = client.send(body)
        assert (status, json.loads(text)["errors"][0]["field"]) == (422, field)


def test_a_far_value_or_an_absent_one_is_answered_with_a_warning(served, folder):
    client = served(folder)
    absent = {k: v for k, v in PERSON.items() if k != SCRIPT}
    answer = client.predict(absent, PERSON | {"age": 700})
    assert [(w["person"], w["field"]) for w in answer["warnings"]] == [(0, SCRIPT), (1, "age")]
    assert client.risks(absent) == client.risks(PERSON) == client.risks(PERSON | {SCRIPT: ""})


def test_it_answers_no_other_site_and_no_large_request(served, folder):
    client = served(folder)
    body = json.dumps({"people": [PERSON]})
    assert client.send(body, Host=f"localhost:{client.port}")[0] == 200
    assert client.send(body, Origin=client.url[:-1])[0] == 200
    for origin in ("https://other.example", "null", "http://127.0.0.1:1"):
        assert client.send(body, Origin=origin)[0] == client.send("", "/", Origin=origin)[0] == 403
    # Another site's page can send the calculator's header only if this question is granted.
    connection = http.client.HTTPConnection("127.0.0.1", client.port)
    connection.request("OPTIONS", "/", headers={"Origin": "https://other.example"})
    assert connection.getresponse().status == 403
    connection.close()
    assert client.send(None, "/", Host="other.example")[0] == 400
    assert client.send(None, "/docs")[0] == 404
    assert client.send(body + " " * 1_000_000)[0] == 413
    assert client.send(iter([b" " * 500_000] * 2 + [body.encode()]))[0] == 413
    named = served(folder, host="ward.example")
    hosts = ("ward.example:80", "other.example")
    assert [named.send(body, Host=host)[0] for host in hosts] == [200, 400]


def test_a_fault_of_ours_logs_no_value(served, folder, monkeypatch, caplog):
    client = served(folder)
    monkeypatch.setattr(CheckedPeople, "risks", lambda self, _: int(f"age {self.X['age'][0]}"))
    assert client.send(json.dumps({"people": [PERSON | {"age": 77.125}]}))[0] == 500
    assert "ValueError" in caplog.text
    assert "77.125" not in caplog.text


def test_a_port_in_use_and_a_folder_without_a_model_are_refused(served, folder, tmp_path):
    with pytest.raises(InputError, match="Check --host and --port"):
        serve(folder, port=served(folder).port)
    with pytest.raises(InputError, match="Give the folder of a saved model"):
        serve(tmp_path)


@pytest.mark.usefixtures("no_figures")
def test_it_follows_the_model_in_use(served, tmp_path):
    store = tmp_path / "store"
    settings = {"retraining": {"model": "cox"}, "compute": {"workers": 1}}
    retrain(DATA, store, **settings)
    client = served(store)
    first = client.risks(PERSON)
    retrain(DATA, store, **settings, cohort={"exclude": ["age"]})
    rollback(store, 2)
    assert client.risks(PERSON) != first
    assert client.response.getheader("model-version") == "2"
    rollback(store, 1)
    assert client.risks(PERSON) == first
    (store / "store.json").write_text("{")
    status, text = client.send(None, "/")
    assert (status, "is damaged" in text, "<h1>" in text) == (503, True, True)
    assert json.loads(client.send('{"people": [{}]}')[1])["errors"]


def test_with_delayed_entry_it_needs_the_entry_and_counts_from_it(served, tmp_path):
    data = DATA.assign(entry=DATA["age"], time=DATA["time"] + DATA["age"] + 0.01)
    model = quick("cox").fit(data[["sex"]], data)
    model.save(tmp_path)
    client = served(tmp_path)
    person = pd.DataFrame({"sex": ["M"]})
    expected = model.predict_risk(person, [74], given=70).ravel()
    np.testing.assert_allclose(client.risks({"sex": "M", "entry": 70}, horizons=[4]), expected)
    assert client.predict({"sex": "M"})["errors"][0]["field"] == "entry"


def test_with_visits_it_takes_a_history(served, tmp_path):
    drawn = simulate(300, "markers")
    model = quick("cox").fit(drawn.X, drawn.y, drawn.visits, [5, 10])
    model.save(tmp_path)
    client = served(tmp_path)
    X = drawn.X[:1]
    own = drawn.visits[drawn.visits["id"] == X.index[0]].query("visit_time <= 10")
    visits = json.loads(own.drop(columns="id").to_json(orient="records"))
    person = X.iloc[0].to_dict() | {"visits": visits}
    expected = model.predict_risk(X, [4], own, 10).ravel()
    np.testing.assert_allclose(client.risks(person, horizons=[4], landmark=10), expected, atol=1e-8)
    unseen = client.predict(person | {"visits": []}, horizons=[4], landmark=10)
    assert unseen["warnings"][0]["field"] == "visits"
    assert client.predict(person)["errors"][0]["field"] == "landmark"
    late = client.predict(person | {"visits": [visits[0] | {"visit_time": 11}]}, landmark=10)
    assert (late["errors"][0]["field"], late["errors"][0]["visit"]) == ("visit_time", 0)
    read = CheckedPeople.read(model, [person], [4], 10)
    np.testing.assert_allclose(shapley_values(read, 4), contributions(read, 4), atol=0.01)


@pytest.mark.parametrize("name", ["cox", "boosting"])
def test_it_takes_records_and_a_landmark_or_date_for_each_person(served, tmp_path, name):
    log = dated_log(300)
    cohort = read_cohort(log.dated_people, log.dated_records, landmark=[200, 0, 400], **DATED)
    model = fit(quick(name), cohort, cohort.causes)
    model.save(tmp_path)
    client = served(tmp_path)
    records = log.dated_records.astype({"time": str})
    people = []
    for row in log.dated_people[:2].itertuples():
        own = records[records["id"] == row.id].drop(columns="id").to_json(orient="records")
        people.append({"age": row.age, "entered": str(row.entered), "records": json.loads(own)})
    day = str((log.dated_people["entered"][1] + pd.Timedelta(days=333)).date())
    body = {"people": [people[0] | {"landmark": 50}, people[1]], "as_of": day, "horizons": [300]}
    risks = json.loads(client.send(json.dumps(body), "/predict")[1])["risks"]
    expected = model.predict_risk(cohort.X[:2], [300], log.records, [50, 333]).ravel()
    assert [risk["landmark"] for risk in risks] == [50, 333]
    np.testing.assert_allclose([risk["risk"] for risk in risks], expected, atol=1e-8)
    no_entry = client.predict(people[0] | {"entered": None}, landmark=50)
    assert [error["field"] for error in no_entry["errors"]] == ["entered"]
    assert client.predict(people[0] | {"landmark": 999})["errors"][0]["field"] == "landmark"


@pytest.mark.parametrize("name", ["boosting", "pydts"])
def test_a_model_without_gradients_or_intervals_is_explained_too(name):
    result = person_result(quick(name).fit(DATA, DATA), PageRequest(person=PERSON, times=[8]))
    assert dict(result["shares"])["age"][0] > 0.01
    assert len(result["curves"]) == 1


def test_shares_without_gradients_sum_to_the_same(folder):
    person = CheckedPeople.read(load(folder), [PERSON], [8], None)
    by_order = shapley_values(person, 8)
    by_gradient = contributions(person, 8)
    np.testing.assert_allclose(by_order.sum(axis=1), by_gradient.sum(axis=1), atol=1e-5)
    np.testing.assert_allclose(by_order, by_gradient, atol=0.02)
