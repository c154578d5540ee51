"""The largest inputs that the product accepts."""

from hazardformer.common.errors import InputError

# Beyond these, a run needs too much memory or time, or a column is probably not what it seems.
LIMITS = {
    "people": 2_000_000,
    "rows": 50_000_000,
    "characters in a line": 10_000_000,
    "unpacked bytes": 4_000_000_000,
    "covariates": 1_000,
    "columns after coding categories": 2_000,
    "category levels": 200,
    "causes": 20,
    "steps": 200,
    "codes": 20_000,
    "measurements": 200,
    "landmarks": 50,
    "centres": 100,
}


def check_limit(what: str, count: int, remedy: str) -> None:
    """Refuse a count above its limit."""
    if count > LIMITS[what]:
        raise InputError(f"Found {count:,} {what}; the limit is {LIMITS[what]:,}. {remedy}")
