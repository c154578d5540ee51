"""Counts and quartiles, made less exact where they would describe few people."""

from hazardformer.common.privacy import is_small
from hazardformer.validation.description import Quartiles


def smallest_summarised_group(smallest: int) -> int:
    """Return the fewest people whose median is shown: a smallest cell on each side of it."""
    return 2 * smallest


def share_quartiles(found: Quartiles, people: int, smallest: int) -> Quartiles | None:
    """Keep the median, and the quartiles, if a smallest cell of people lies on each side."""
    if people < smallest_summarised_group(smallest):
        return None
    return Quartiles(found.median) if people < 4 * smallest else found


def as_range(count: int, smallest: int, total: int | None = None) -> str:
    """Write a range, for a count that would reveal a small one if subtracted from another.

    A `total` that the reader knows could cut the range down to one number. So where the two are
    close, or both are small, the range depends on the total alone.
    """
    width = 2 * smallest
    if total is not None and (total - count < smallest or total < width):
        start = total - total % width
        return f"{max(start - smallest, 0):,} to {start + width - 1:,}"
    low = count - count % width
    return f"{low:,} to {low + width - 1:,}"


def part_of_total(count: int, total: int, smallest: int) -> str:
    """Write a count whose total is known. It is not exact if it, or the remainder, is small."""
    if not is_small([count, total - count], smallest).any():
        return f"{count:,}"
    return f"fewer than {smallest}" if count < smallest else f"about {total:,}"
