"""Where the package finds what ships with it."""

from pathlib import Path

PACKAGE = Path(__file__).parent
DATA = PACKAGE / "data"
# The build copies conf/ into the wheel; a checkout has it at the top.
CONF = PACKAGE / "conf" if (PACKAGE / "conf").is_dir() else PACKAGE.parents[1] / "conf"

FLCHAIN_CREDIT = (
    "Data: flchain of the R package survival (LGPL 2 or later); Dispenzieri et al., Mayo Clinic "
    "Proceedings 2012;87:517-523. Times are days. The causes are death from circulatory disease "
    "(1), neoplasms (2) and other causes (3)."
)
