"""The server's routes. They answer one at a time, as a prediction is quick and uses all cores."""

import math
import socket
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property, lru_cache
from itertools import product
from pathlib import Path
from typing import Any, TypeVar

import numpy as np
import uvicorn
from fastapi import FastAPI, Request
from fastapi.responses import HTMLResponse, JSONResponse, Response
from pydantic import Field, ValidationError
from starlette.exceptions import HTTPException

from hazardformer.common.errors import InputError
from hazardformer.common.strict import Strict
from hazardformer.common.writing import STORE_INDEX
from hazardformer.models import RiskModel
from hazardformer.models.model_file import WEIGHTS
from hazardformer.production.calculator.description import Description
from hazardformer.production.calculator.page import calculator_page, notice_page
from hazardformer.production.index import Version
from hazardformer.production.prediction_setup import horizons_for, with_entry_column
from hazardformer.production.serving.fields import BadFields, Remark
from hazardformer.production.serving.guard import Guard, is_loopback, refusal
from hazardformer.production.serving.people import CheckedPeople
from hazardformer.production.serving.result import PageRequest, person_result
from hazardformer.production.store import load_with_version

LOOPBACK = "127.0.0.1"
_MOST_HORIZONS = 100  # in one request

Body = TypeVar("Body", bound=Strict)


class PredictionBody(Strict):
    """The body of `POST /predict`."""

    people: list[dict[str, Any]] = Field(min_length=1)
    horizons: list[float] = Field([], max_length=_MOST_HORIZONS)
    landmark: float | None = None
    as_of: str | None = None


@dataclass(frozen=True)
class ServedModel:
    """A model, and its version if it comes from a store."""

    model: RiskModel
    version: Version | None

    @cached_property
    def description(self) -> Description:
        """What the page says of it."""
        return Description.of(self.model, self.version)


def serve(model: str | Path, host: str = LOOPBACK, port: int = 8000) -> None:
    """Serve a saved model, or a store's model in use, until interrupted."""
    app = create_app(model, host)
    is_ipv6 = ":" in host
    family = socket.AF_INET6 if is_ipv6 else socket.AF_INET
    try:
        listener = socket.create_server((host, port), family=family)
    except (OSError, OverflowError) as error:
        raise InputError(f"Cannot listen on {host}: {error}. Check --host and --port.") from None
    # Without this, a reply's body waits 40 ms for the client to acknowledge its headers.
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    if not is_loopback(host):
        print("Warning: anyone who can reach this address can use the model, without encryption.")
    name = f"[{host}]" if is_ipv6 else host
    print(f"Calculator: http://{name}:{listener.getsockname()[1]}/  (Ctrl-C stops it)", flush=True)
    uvicorn.Server(uvicorn.Config(app, access_log=False, log_level="warning")).run([listener])


def create_app(model: str | Path, host: str = LOOPBACK) -> FastAPI:
    """Return the application, which answers requests that are addressed to `host`."""
    folder = Path(model)
    app = FastAPI(openapi_url=None)
    app.add_middleware(Guard, host=host)

    @lru_cache(maxsize=1)
    def loaded(last_change: tuple) -> ServedModel:
        """Load the model again only when `last_change` differs."""
        return ServedModel(*load_with_version(folder))

    def in_use() -> ServedModel:
        try:
            return loaded(_last_change(folder))
        except InputError as error:
            raise HTTPException(503, str(error)) from None

    @app.get("/")
    async def page() -> Response:
        try:
            return HTMLResponse(calculator_page(in_use().description))
        except HTTPException as error:
            return HTMLResponse(notice_page(error.detail), error.status_code)

    # The page asks at its own address, which therefore may have any prefix.
    @app.post("/")
    async def calculate(request: Request) -> Response:
        asked = _parsed(PageRequest, await request.body())
        served = in_use()
        if asked.fingerprint != served.description.fingerprint:
            return refusal(409, "The model in use has changed. Reload the page: your values stay.")
        return JSONResponse(person_result(served.model, asked))

    @app.post("/predict")
    async def predict(request: Request) -> Response:
        body = await request.body()
        served = in_use()
        headers = {"model-version": str(served.version.number)} if served.version else {}
        return JSONResponse(_answer(served.model, _parsed(PredictionBody, body)), headers=headers)

    @app.exception_handler(BadFields)
    async def bad_fields(request: Request, error: BadFields) -> Response:
        return JSONResponse({"errors": _as_json(error.remarks)}, 422)

    app.add_exception_handler(HTTPException, lambda _, e: refusal(e.status_code, e.detail))
    app.add_exception_handler(InputError, lambda _, error: refusal(422, str(error)))
    _warm_up(loaded(_last_change(folder)).model)
    return app


def _warm_up(model: RiskModel) -> None:
    """Predict for a typical person, because a process's first explanation loads torch."""
    fitted = with_entry_column(model)
    entry = {str(fitted.entry_column): model.grid_.start, str(fitted.origin_column): 0}
    landmark = min(fitted.landmarks, default=None)
    with suppress(BadFields):
        typical = {column.name: column.fill for column in fitted.columns}
        times = horizons_for(model, [], landmark).tolist()
        person_result(model, PageRequest(person=typical | entry, times=times, landmark=landmark))


def _last_change(folder: Path) -> tuple:
    """Return a value that changes whenever the store or the saved model is written to."""
    files = [path.stat() for path in (folder / STORE_INDEX, folder / WEIGHTS) if path.exists()]
    return tuple((file.st_ino, file.st_mtime_ns, file.st_size) for file in files)


def _parsed(kind: type[Body], body: bytes) -> Body:
    try:
        return kind.model_validate_json(body)
    except ValidationError as error:
        remarks = [
            Remark(".".join(map(str, fault["loc"])) or "body", f"{fault['msg']}.")
            for fault in error.errors(include_input=False)
        ]
        raise BadFields(remarks) from None


def _answer(model: RiskModel, body: PredictionBody) -> dict[str, Any]:
    """Return the same risks as `hazardformer predict`, for which null is a missing value."""
    if body.as_of and body.landmark is not None:
        raise BadFields([Remark("as_of", "Give either a landmark or a date.")])
    people = CheckedPeople.read(model, body.people, body.horizons, body.as_of or body.landmark)
    who = [{"id": person} for person in people.ids]
    if isinstance(people.landmark, np.ndarray):
        for person, landmark in zip(who, people.landmark.tolist(), strict=True):
            person["landmark"] = landmark
    keys = product(who, model.causes_, people.horizons.tolist())
    risks = people.risks(people.horizons).ravel().tolist()
    answer: dict[str, Any] = {
        "risks": [
            {**person, "cause": cause, "time": time, "risk": None if math.isnan(risk) else risk}
            for (person, cause, time), risk in zip(keys, risks, strict=True)
        ]
    }
    if people.warnings:
        answer["warnings"] = _as_json(people.warnings)
    if model.preprocessor_.stamp:
        answer["stamp"] = model.preprocessor_.stamp
    return answer


def _as_json(remarks: list[Remark]) -> list[dict[str, Any]]:
    return [
        {key: value for key, value in remark._asdict().items() if value is not None}
        for remark in remarks
    ]
