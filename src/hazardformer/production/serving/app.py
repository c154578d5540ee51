"""The routes. They answer one at a time, as a prediction takes milliseconds and all the cores."""

import socket
from contextlib import suppress
from dataclasses import dataclass
from functools import lru_cache
from itertools import product
from pathlib import Path
from typing import Any
from urllib.parse import parse_qsl

import uvicorn
from fastapi import FastAPI, Request
from fastapi.responses import HTMLResponse, JSONResponse, Response
from jinja2 import Environment, PackageLoader
from pydantic import Field, ValidationError
from starlette.exceptions import HTTPException

from hazardformer.common.errors import InputError
from hazardformer.common.labels import model_name
from hazardformer.common.strict import Strict
from hazardformer.common.writing import STORE_INDEX
from hazardformer.models import RiskModel
from hazardformer.models.model_file import WEIGHTS
from hazardformer.production.index import Version
from hazardformer.production.request import with_entry_column
from hazardformer.production.serving.form import Form
from hazardformer.production.serving.guard import Guard, is_loopback, refusal
from hazardformer.production.serving.people import BadFields, People, Remark
from hazardformer.production.serving.result import Result, percent
from hazardformer.production.store import Store, load

LOOPBACK = "127.0.0.1"
_TEMPLATES = Environment(loader=PackageLoader(__package__, "."), autoescape=True, trim_blocks=True)
_TEMPLATES.filters |= {
    "percent": percent,
    "model_name": model_name,
    "cause": lambda label, wording: wording.cause(label),
    "time": lambda time, wording: wording.time(time),
}


class Query(Strict):
    """The body of `POST /predict`."""

    people: list[dict[str, Any]] = Field(min_length=1)
    horizons: list[float] = Field([], max_length=100)
    landmark: float | None = None


@dataclass(frozen=True)
class Served:
    """A model, and its version if it is a store's."""

    model: RiskModel
    version: Version | None


def serve(model: str | Path, host: str = LOOPBACK, port: int = 8000) -> None:
    """Answer for a saved model, or for a store's model in use, until interrupted."""
    app, family = create_app(model, host), socket.AF_INET6 if ":" in host else socket.AF_INET
    try:
        listener = socket.create_server((host, port), family=family)
    except (OSError, OverflowError) as error:
        raise InputError(f"Cannot listen on {host}: {error}. Check --host and --port.") from None
    # Without this, a reply's body waits 40 ms for the client to acknowledge its headers.
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    if not is_loopback(host):
        print("Warning: whoever can reach this address can use the model, without encryption.")
    name = f"[{host}]" if ":" in host else host
    print(f"Calculator: http://{name}:{listener.getsockname()[1]}/  (Ctrl-C stops it)", flush=True)
    uvicorn.Server(uvicorn.Config(app, access_log=False, log_level="warning")).run([listener])


def create_app(model: str | Path, host: str = LOOPBACK) -> FastAPI:
    """Return the application, which answers to the name `host`."""
    folder, app = Path(model), FastAPI(openapi_url=None)
    app.add_middleware(Guard, host=host)

    @lru_cache(maxsize=1)
    def loaded(_: tuple) -> Served:
        if not (folder / STORE_INDEX).exists():
            return Served(load(folder), None)
        store = Store.open(folder)
        return Served(store.model(), store.index.version(store.index.in_use or 0))

    def in_use() -> Served:
        try:
            return loaded(_last_change(folder))
        except InputError as error:
            raise HTTPException(503, str(error)) from None

    @app.get("/")
    async def empty_form() -> Response:
        return _page(in_use(), None)

    @app.post("/")
    async def filled_form(request: Request) -> Response:
        typed = parse_qsl((await request.body()).decode(errors="replace"), keep_blank_values=True)
        return _page(in_use(), dict(typed))

    @app.post("/predict")
    async def predict(request: Request) -> Response:
        body, served = await request.body(), in_use()
        headers = {"model-version": str(served.version.number)} if served.version else {}
        try:
            return JSONResponse(_risks(served.model, _query(body)), headers=headers)
        except BadFields as error:
            return JSONResponse({"errors": _as_json(error.remarks)}, 422)

    app.add_exception_handler(HTTPException, lambda _, e: refusal(e.status_code, e.detail))
    app.add_exception_handler(InputError, lambda _, error: refusal(422, str(error)))
    _warm_up(loaded(_last_change(folder)).model)
    return app


def _warm_up(model: RiskModel) -> None:
    """Predict for a typical person, as a process's first prediction takes a third of a second."""
    fitted = with_entry_column(model)
    starts = {str(fitted.entry_column): model.grid_.start, str(fitted.origin_column): 0}
    with suppress(BadFields):
        person = People.read(
            model, [fitted.reference({}) | starts], [], min(fitted.landmarks, default=None)
        )
        person.risks(person.horizons)


def _last_change(folder: Path) -> tuple:
    """Return what differs once a store or a saved model has been written to."""
    found = (path.stat() for path in (folder / STORE_INDEX, folder / WEIGHTS) if path.exists())
    return tuple((status.st_ino, status.st_mtime_ns, status.st_size) for status in found)


def _page(served: Served, typed: dict[str, str] | None) -> Response:
    form = Form(served.model, typed or {})
    person = None if typed is None else form.person()
    page = _TEMPLATES.get_template("page.html")
    shown = {"form": form, "person": person, "result": person and Result.of(person)}
    return HTMLResponse(page.render(model=served.model, version=served.version, **shown))


def _query(body: bytes) -> Query:
    try:
        return Query.model_validate_json(body)
    except ValidationError as error:
        faults = error.errors(include_input=False)
        remarks = [Remark(".".join(map(str, f["loc"])) or "body", f"{f['msg']}.") for f in faults]
        raise BadFields(remarks) from None


def _risks(model: RiskModel, query: Query) -> dict[str, Any]:
    people = People.read(model, query.people, query.horizons, query.landmark)
    keys = product(people.ids, model.causes_, people.horizons.tolist())
    risks = [
        {"id": id_, "cause": cause, "time": time, "risk": risk}
        for (id_, cause, time), risk in zip(
            keys, people.risks(people.horizons).ravel().tolist(), strict=True
        )
    ]
    extras = {"warnings": _as_json(people.warnings), "stamp": model.preprocessor_.stamp}
    return {"risks": risks} | {name: extra for name, extra in extras.items() if extra}


def _as_json(remarks: list[Remark]) -> list[dict[str, Any]]:
    return [{k: v for k, v in remark._asdict().items() if v is not None} for remark in remarks]
