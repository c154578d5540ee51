"""Time `POST /predict` for one person of flchain. See docs/results.md."""

import subprocess
import sys
from http.client import HTTPConnection
from tempfile import TemporaryDirectory
from time import perf_counter
from urllib.parse import urlsplit

import numpy as np

from hazardformer import CauseSpecificCox, HazardTransformer, read_cohort
from hazardformer.resources import FLCHAIN


def milliseconds(folder: str, bodies: list[str]) -> np.ndarray:
    """Start a server, and time each request from sending it to the end of its answer."""
    command = [sys.executable, "-m", "hazardformer", "serve", folder, "--port", "0"]
    times = []
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as server:
        try:
            connection = HTTPConnection(urlsplit(server.stdout.readline().split()[1]).netloc)
            for body in bodies:
                start = perf_counter()
                connection.request("POST", "/predict", body)
                assert b'"risks"' in connection.getresponse().read()
                times.append(perf_counter() - start)
        finally:
            server.terminate()
    return 1000 * np.array(times)


if __name__ == "__main__":
    cohort = read_cohort(FLCHAIN)
    bodies = [f'{{"people": [{person.to_json()}]}}' for _, person in cohort.X[:300].iterrows()]
    for model in (CauseSpecificCox(), HazardTransformer()):
        with TemporaryDirectory() as folder:
            model.fit(cohort.X, cohort.y).save(folder)
            median, slow = np.percentile(milliseconds(folder, bodies), [50, 95])
        print(f"{model.name}: median {median:.1f} ms, 95th percentile {slow:.1f} ms")
