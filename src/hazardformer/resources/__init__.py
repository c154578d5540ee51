"""Where the package finds what ships with it."""

from pathlib import Path

PACKAGE = Path(__file__).parents[1]
DATA = PACKAGE / "data"
# The build copies conf/ into the wheel; a checkout has it at the top.
CONF = PACKAGE / "conf" if (PACKAGE / "conf").is_dir() else PACKAGE.parents[1] / "conf"
QUIET_LOGGING = Path(__file__).with_name("quiet_logging.yml")

FLCHAIN = DATA / "flchain.csv"
FLCHAIN_CREDIT = (
    "Data: flchain of the R package survival (LGPL 2 or later); Dispenzieri et al., Mayo Clinic "
    "Proceedings 2012;87:517-523."
)
FLCHAIN_LABELS = {
    "time_unit": "days",
    "cause_names": {1: "circulatory death", 2: "neoplasm death", 3: "other death"},
}
