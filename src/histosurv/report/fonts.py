"""DejaVu Sans, which matplotlib ships, for the PDF and for measuring text."""

from functools import cache
from pathlib import Path

import matplotlib
from reportlab.pdfbase import pdfmetrics
from reportlab.pdfbase.ttfonts import TTFont

REGULAR = "DejaVuSans"
BOLD = "DejaVuSans-Bold"


@cache
def register() -> TTFont:
    folder = Path(matplotlib.get_data_path(), "fonts", "ttf")
    for name in (REGULAR, BOLD):
        pdfmetrics.registerFont(TTFont(name, str(folder / f"{name}.ttf")))
    pdfmetrics.registerFontFamily(REGULAR, normal=REGULAR, bold=BOLD)
    return pdfmetrics.getFont(REGULAR)


def width_pt(text: str, size: float, font: str = REGULAR) -> float:
    register()
    return pdfmetrics.stringWidth(text, font, size)


def spell_missing(text: str) -> str:
    """Characters that the font lacks as [U+4E2D], so that different names stay different in print."""
    if text.isascii():
        return text
    known = register().face.charToGlyph
    return "".join(c if ord(c) in known else f"[U+{ord(c):04X}]" for c in text)
