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
    "title": "Serum free light chains and the risk of death",
    "population": "Residents of Olmsted County, Minnesota, aged 50 or more",
    "columns": {
        "age": {"label": "Age", "unit": "years"},
        "sex": {"label": "Sex", "levels": {"F": "female", "M": "male"}},
        "sample.yr": {"label": "Year of the blood sample"},
        "kappa": {"label": "Kappa free light chain", "unit": "mg/dL"},
        "lambda": {"label": "Lambda free light chain", "unit": "mg/dL"},
        "flc.grp": {"label": "Free light chain group, 1 to 10"},
        "creatinine": {"label": "Serum creatinine", "unit": "mg/dL"},
        "mgus": {"label": "Monoclonal gammopathy (MGUS)", "levels": {0: "no", 1: "yes"}},
    },
}
