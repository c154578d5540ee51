"""Fonts for users' text in any alphabet."""

from contextlib import suppress
from functools import cache

_DEFAULT = "DejaVu Sans"  # matplotlib ships it


@cache
def fonts_for(letters: frozenset[str]) -> tuple[list[str], bool]:
    """Return the font families to draw with, and whether this machine has one for every letter."""
    from matplotlib import font_manager

    def known(path: str) -> set[int]:
        return set(font_manager.get_font(path).get_charmap())

    families = [_DEFAULT]
    lacking = {ord(letter) for letter in letters if letter.isprintable()}
    lacking -= known(font_manager.findfont(_DEFAULT))
    paths = sorted(font_manager.findSystemFonts()) if lacking else []
    for path in sorted(paths, key=lambda path: ("Sans" not in path, "Regular" not in path)):
        with suppress(OSError, RuntimeError):  # such as a font of bitmaps
            if lacking and (found := lacking & known(path)):
                font_manager.fontManager.addfont(path)
                families.append(font_manager.get_font(path).family_name)
                lacking -= found
    return families, not lacking
