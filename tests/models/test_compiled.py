"""The cache of machine code follows every source of a compiled function."""

import os
import subprocess
import sys

LOOP = """
from hazardformer.common.compiled import compiled
from sample.layer import scaled

@compiled()
def loop(x):
    return scaled(x)
"""
LAYER = """
from numba import njit
from sample.constants import FACTOR

@njit
def scaled(x):
    return FACTOR * x
"""
CALL = "from sample.loop import loop; print(loop(2), sum(loop.stats.cache_hits.values()))"


def test_machine_code_is_reused_until_an_indirectly_imported_source_changes(tmp_path):
    package = tmp_path / "sample"
    package.mkdir()
    (package / "loop.py").write_text(LOOP)
    (package / "layer.py").write_text(LAYER)
    (package / "constants.py").write_text("FACTOR = 1")
    environment = os.environ | {"NUMBA_CACHE_DIR": str(tmp_path / "cache")}

    def result_and_cache_hits():
        command = [sys.executable, "-B", "-c", CALL]
        return subprocess.check_output(command, cwd=tmp_path, env=environment, text=True).split()

    assert result_and_cache_hits() == ["2", "0"]
    assert result_and_cache_hits() == ["2", "1"]
    (package / "constants.py").write_text("FACTOR = -7")
    assert result_and_cache_hits() == ["-14", "0"]
