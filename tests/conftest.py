import os

# The tests run side by side, one on each core.
os.environ.setdefault("OMP_NUM_THREADS", "1")
os.environ["KEDRO_DISABLE_TELEMETRY"] = "1"
