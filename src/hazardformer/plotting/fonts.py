"""Fonts for users' text in any alphabet."""

import os
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import Any

_DEFAULT = "DejaVu Sans"  # matplotlib ships it
_LATIN = "DejaVu Sans Latin"
_TRUE_TYPE = 42  # PDF's numbers for two kinds of font
_TYPE_3 = 3
# Latin letters, punctuation, the minus sign, and the signs for at most and at least.
_IN_LATIN = frozenset([*range(0x20, 0x180), *range(0x2010, 0x2027), 0x2212, 0x2264, 0x2265])


@cache
def fonts_for(letters: frozenset[str]) -> tuple[dict[str, Any], bool]:
    """Return the settings to draw with, and whether this machine has a font for every letter."""
    from matplotlib import font_manager

    def known(path: str) -> set[int]:
        return set(font_manager.get_font(path).get_charmap())

    families = [_DEFAULT]
    lacking = {ord(letter) for letter in letters if letter.isprintable()}
    if lacking <= _IN_LATIN:
        return {"font.sans-serif": [_latin(), _DEFAULT], "pdf.fonttype": _TRUE_TYPE}, True
    lacking -= known(font_manager.findfont(_DEFAULT))
    paths = sorted(font_manager.findSystemFonts()) if lacking else []
    for path in sorted(paths, key=lambda path: ("Sans" not in path, "Regular" not in path)):
        with suppress(OSError, RuntimeError):  # such as a font of bitmaps
            found = lacking & known(path) if lacking else set()
            if found:
                font_manager.fontManager.addfont(path)
                families.append(font_manager.get_font(path).family_name)
                lacking -= found
    # Journals want TrueType in a PDF, but not every font of the system can be embedded so.
    kind = _TYPE_3 if len(families) > 1 else _TRUE_TYPE
    return {"font.family": [*families, "sans-serif"], "pdf.fonttype": kind}, not lacking


@cache
def _latin() -> str:
    """Register the Latin letters of the default font, kept in matplotlib's cache.

    To embed the whole font, each PDF would read all its tables: that takes as long as drawing.
    """
    from fontTools import subset
    from matplotlib import font_manager, get_cachedir

    path = Path(get_cachedir(), "hazardformer-latin-1.ttf")
    if not path.exists():
        options = subset.Options(legacy_kern=True, hinting=False, glyph_names=True)
        options.drop_tables += ["GSUB", "GPOS", "GDEF", "MATH", "FFTM"]
        draft = path.with_suffix(f".{os.getpid()}")
        subsetter = subset.Subsetter(options)
        subsetter.populate(unicodes=_IN_LATIN)
        with subset.load_font(str(font_manager.findfont(_DEFAULT)), options) as font:
            subsetter.subset(font)
            font.save(draft)
        draft.replace(path)
    font_manager.fontManager.ttflist.append(
        font_manager.FontEntry(str(path), name=_LATIN, size="scalable")
    )
    return _LATIN
