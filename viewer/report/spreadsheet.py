"""Stops a spreadsheet from reading text as a formula, a number or a date. The quotes of CSV are not enough."""

import re

# Where the list separator is not a comma, a cell also starts after a semicolon, a tab or a line end.
_FORMULA = re.compile(r"""^(?=[\t\r\n])|(?:^|[;\t\r\n])(?=[ "\x00-\x08\xa0\u3000\ufeff]*+[-=+@＝＋－＠])""")
_FIGURE = re.compile(r"\s*+[.$(]?\d[\d.,:/eE+%)-]*+\s*+")


def as_text(text: str, *, figures_too: bool = True) -> str:
    """Puts an apostrophe before what would run as a formula, or turn into a number or a date."""
    return f"'{text}" if figures_too and _FIGURE.fullmatch(text) else _FORMULA.sub(r"\g<0>'", text)
