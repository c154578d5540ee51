import os
import shutil

import pydts.config  # noqa: F401  (it makes a folder, for which the workers would race)
import pytest

from hazardformer.common.garbage import collect_rarely

# The tests run side by side, one on each core.
os.environ.setdefault("OMP_NUM_THREADS", "1")
os.environ["KEDRO_DISABLE_TELEMETRY"] = "1"
collect_rarely()


@pytest.fixture
def no_figures(monkeypatch):
    """Skip the drawing, which takes most of a small run's time."""
    from hazardformer.plotting.figures import Plot

    monkeypatch.setattr(Plot, "files", lambda plot: {f"{plot.name}.svg": b""})


@pytest.fixture
def browser():
    """A page of headless Chromium that reaches only this machine, its requests, and its errors."""
    from playwright.sync_api import sync_playwright

    if not (program := next(filter(None, map(shutil.which, ("chromium", "google-chrome"))), None)):
        pytest.skip("Chromium is not installed")
    requests, errors = [], []

    def note(request):
        if not request.url.startswith("data:"):
            requests.append(request.url)

    with sync_playwright() as playwright:
        page = playwright.chromium.launch(executable_path=program).new_page()
        page.route(
            lambda url: not url.startswith(("file:", "http://127.0.0.1:")),
            lambda route: route.abort(),
        )
        page.on("request", note)
        page.on("pageerror", errors.append)
        page.on("console", lambda message: message.type == "error" and errors.append(message.text))
        yield page, requests, errors
