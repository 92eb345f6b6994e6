"""The selection of installed fonts that cover a figure's text, in any script."""

import contextlib
import logging
from collections.abc import Iterator

from matplotlib import font_manager
from matplotlib.figure import Figure
from matplotlib.ft2font import FT2Font
from matplotlib.text import Text

import topicflow as tf

DEFAULT_FAMILY = "DejaVu Sans"
"""It comes with matplotlib, so figures are the same on every machine."""


def apply_fonts(figure: Figure, family: str | None) -> None:
    """Set all text in `family`, with installed fonts as fallbacks for the characters that it lacks."""
    if family and family not in (installed := {entry.name for entry in font_manager.fontManager.ttflist}):
        raise tf.UserError(tf.format_unknown_name("font", family, sorted(installed)))
    texts, families = figure.findobj(Text), [family or DEFAULT_FAMILY]
    characters = {character for text in texts for character in text.get_text() if not character.isspace()}
    missing = characters - _find_covered(
        font_manager.findfont(font_manager.FontProperties(family=families)), characters
    )
    for entries in _iterate_font_lists() if missing else ():
        coverage = {entry.name: _find_covered(entry.fname, missing) for entry in reversed(entries)}
        names = list(dict.fromkeys(entry.name for entry in entries))
        while (
            coverage.get(name := max(names, key=lambda name: len(coverage[name] & missing), default=""), set())
            & missing
        ):
            families.append(name)
            missing -= coverage[name]
        if not missing:
            break
    if missing:
        logging.getLogger("topicflow").warning(
            f"No installed font has {tf.format_list(sorted(missing))}, so they are drawn as boxes. "
            "Install a font for that script, such as one of the Noto family."
        )
    for text in texts:
        text.set_fontfamily(families)
        if len(families) > 1:
            text.set_fontweight("normal")  # many fallback fonts have no bold face


def _iterate_font_lists() -> Iterator[list[font_manager.FontEntry]]:
    """Yield the upright scalable fonts, sans serif first: those that matplotlib has cached, then any newer ones."""
    manager = font_manager.fontManager

    def list_fonts(start: int) -> list[font_manager.FontEntry]:
        entries = [
            entry
            for entry in manager.ttflist[start:]
            if entry.style == "normal" and not entry.name.startswith(("Last Resort", "LastResort", ".", "STIX", "cm"))
        ]
        return sorted(entries, key=lambda entry: (entry.weight != 400, "Sans" not in entry.name, entry.name))

    yield list_fonts(0)
    known_count, known_paths = len(manager.ttflist), {entry.fname for entry in manager.ttflist}
    for path in sorted(set(font_manager.findSystemFonts()) - known_paths):
        with contextlib.suppress(OSError, RuntimeError, NotImplementedError):  # unreadable, or not scalable
            manager.addfont(path)
    yield list_fonts(known_count)


def _find_covered(path: str, characters: set[str]) -> set[str]:
    try:
        font = FT2Font(path)
    except OSError, RuntimeError:
        return set()
    return {character for character in characters if font.get_char_index(ord(character))}
