"""The order in which a reader expects a category's levels."""

import re

_FIRST_NUMBER = re.compile(r"(\D*?)([<≤>≥]?)=? ?((?:^-)?\d+(?:\.\d+)?)(.*)", re.DOTALL)


def natural(level: str) -> tuple[str, float, int, str]:
    """A key that sorts `<20`, `20-40`, `>40` and `stage 2`, `stage 10` by their numbers."""
    if not (found := _FIRST_NUMBER.fullmatch(level)):
        return level, 0.0, 0, ""
    words, sign, number, rest = found.groups()
    return words, float(number), (sign in (">", "≥")) - (sign in ("<", "≤")), rest
