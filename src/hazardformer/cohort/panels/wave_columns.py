"""Recognising the columns of waves by their names, such as `bmi_w2`, `bmi.2` or `r2bmi`."""

import re
from collections.abc import Collection, Iterable
from dataclasses import dataclass, replace

from hazardformer.cohort.layout import Layout
from hazardformer.io.file_table import FileTable
from hazardformer.io.text import name_key, name_keys

Families = dict[str, dict[int, str]]  # for each repeated variable, its column in each wave

_GAP = r"[\s._-]"
_SURE_WORD = r"wave|visit|round|exam|sweep|fu|w"  # these mark a wave even in a single column
_WORD = rf"{_SURE_WORD}|time|year|month|yr|[vtrym]"
_BASELINE = r"(?P<wave>baseline|base|bl)"  # it counts as wave 0
_NUMBER = r"(?P<wave>\d+)"
_SPELLINGS = [
    re.compile(spelling, re.IGNORECASE)
    for spelling in (
        rf"(?P<stem>.+?){_GAP}+\(?(?P<word>{_WORD}){_GAP}*{_NUMBER}\)?",  # bmi_w2
        rf"(?P<stem>.+?)(?P<word>wave|(?-i:(?<=[a-z])[WVT]|(?<=[A-Z])[wvt])){_NUMBER}",  # bmiW2
        rf"(?P<word>{_WORD}|h|s){_GAP}*{_NUMBER}{_GAP}*(?P<stem>[^\W\d_].*)",  # w2_bmi, r2bmi
        rf"(?P<stem>.+?)(?P<word>{_GAP}+){_BASELINE}",
        rf"{_BASELINE}(?P<word>{_GAP}+)(?P<stem>.+)",
        rf"(?P<stem>.+?)(?P<word>{_GAP}*){_NUMBER}",  # bmi_2, bmi2
    )
]


@dataclass(frozen=True)
class WaveColumn:
    """A column's `name`, taken apart. `spelling` is the same for names of one form."""

    name: str
    stem: str
    wave: int
    word: str
    spelling: tuple[int, str]


def parse(name: str) -> WaveColumn | None:
    """Take a name apart, if it has the form of a wave's column."""
    for place, spelling in enumerate(_SPELLINGS):
        if parts := spelling.fullmatch(name):
            wave = int(parts["wave"]) if parts["wave"].isdigit() else 0
            word = parts["word"].lower()
            return WaveColumn(name, parts["stem"], wave, word, (place, word))
    return None


def is_wave_of(name: str, stems: Collection[str]) -> bool:
    """Tell whether a column may be a wave of one of these variables, which are `name_key`s."""
    column = parse(name) if stems else None
    return column is not None and name_key(column.stem) in stems


def find_families(names: Iterable[str], layout: Layout) -> tuple[Families, list[int]]:
    """Return the repeated variables and the waves, or none if the states are not side by side.

    The waves are those in which a state was recorded. A column from before them is an ordinary
    one. So is one that only ends in a number, such as `cd4` or `x1`, unless it is spelled as the
    states are, or is one of several with numbers of waves.
    """
    kept = name_keys(layout.keep)
    columns = [own for name in names if name_key(name) not in kept and (own := parse(name))]
    state_keys = name_keys(layout.state_columns)
    states = [column for column in columns if name_key(column.stem) in state_keys]
    waves = sorted({column.wave for column in states})
    if len(waves) < 2:
        return {}, []
    spellings = {column.spelling for column in states}

    by_stem: dict[str, list[WaveColumn]] = {}
    for column in sorted(columns, key=lambda own: own.spelling not in spellings):
        stem = column.stem
        if any(other.wave == column.wave for other in by_stem.get(name_key(stem), ())):
            stem = f"{column.word}{stem}"  # such as the spouse's s2bmi, beside r2bmi
        by_stem.setdefault(name_key(stem), []).append(replace(column, stem=stem))

    def is_repeated(family: list[WaveColumn]) -> bool:
        own = [column.wave for column in family]
        several = len(own) > 1 and len(family[0].stem) > 1
        if any(re.fullmatch(_SURE_WORD, column.word) for column in family):
            return True
        if family[0].word and family[0].spelling in spellings:
            return True
        if several and sum(wave in waves for wave in own) > 1:
            return True
        return (
            family[0].spelling in spellings and set(own) <= set(waves) and len(family[0].stem) > 1
        )

    families = {}
    for key, family in by_stem.items():
        later = {column.wave: column.name for column in family if column.wave >= waves[0]}
        if later and (key in state_keys or is_repeated(family)):
            families[family[0].stem] = dict(sorted(later.items()))
    return families, waves


def repeated_names(table: FileTable, layout: Layout) -> list[str]:
    """Return the names by which settings know a panel's repeated variables."""
    return list(find_families(table.frame.columns, layout)[0])
