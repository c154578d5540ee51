"""Notes on what reading did. They go on shared pages, so they name no row and no small count."""

from collections.abc import Mapping

_FEW = 10  # covers the usual rules on small cells: under 5, under 10 and under 11


def about(count: int) -> str:
    """Write a count of people or rows."""
    return f"{_FEW} or fewer" if 0 < count <= _FEW else f"{count:,}"


def counted_notes(counts: Mapping[str, int]) -> list[str]:
    """Put each count that is not 0 before its words."""
    return [f"{about(count)} {what}." for what, count in counts.items() if count]
