"""Settings as the command line spells them, so that an offered line reads back as it was meant."""

import csv
import shlex
from collections.abc import Iterable
from typing import Any

# An option that is given once for each item is named in the singular.
_SINGULAR = {"cause_dates": "cause_date", "endpoints": "endpoint", "cause_names": "cause_name"}


def flag_of(setting: str) -> str:
    """Return the option of a setting."""
    return f"--{_SINGULAR.get(setting, setting).replace('_', '-')}"


def split_list(text: str) -> list[str]:
    """Split at commas. As in CSV, an item that has a comma stands in double quotes."""
    items = next(csv.reader([" ".join(text.splitlines())], skipinitialspace=True))
    return [item.strip() for item in items] or [""]


def list_text(items: Iterable[object]) -> str:
    """Join items so that `split_list` gives them back."""

    def quoted(item: str) -> str:
        is_plain = "," not in item and not item.startswith('"')
        return item if is_plain else '"{}"'.format(item.replace('"', '""'))

    return ",".join(quoted(str(item)) for item in items)


def option(setting: str, value: Any) -> str:
    """Write a setting for a shell."""
    if value is True:
        return flag_of(setting)
    if isinstance(value, dict):
        return " ".join(option(setting, f"{key}={_text(own)}") for key, own in value.items())
    text = _text(value)
    separator = "=" if text.startswith("-") else " "  # or -1 would be read as another option
    return f"{flag_of(setting)}{separator}{shlex.quote(text)}"


def _text(value: Any) -> str:
    return list_text(value) if isinstance(value, list | tuple) else str(value)
