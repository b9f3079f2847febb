"""Finds the values in what a model wrote: the specific things that can be looked up in its input.

No pattern here needs English, apart from the names of months, streets and arguments, and "ending in".
"""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Literal, cast

from inview.models.analyses.origins.records import leaves
from inview.models.context.text.line_prefixes import without_line_numbers
from inview.models.context.text.names import is_url, mentions
from inview.models.context.tools.calls import ToolCall

ValueKind = Literal[
    "id", "amount", "number", "date", "time", "address", "phone", "url", "path", "identifier", "quotation", "code"
]
# The kinds of value whose form tells what they stand for.
SHAPED_KINDS = ("id", "address", "phone")

MONTH = (
    r"(?:Jan(?:uary)?|Feb(?:ruary)?|Mar(?:ch)?|Apr(?:il)?|May|June?|July?|Aug(?:ust)?|Sep(?:t|tember)?|Oct(?:ober)?"
    r"|Nov(?:ember)?|Dec(?:ember)?)\b\.?"
)
NUMBER = r"(?:[0-9]{1,3}(?:,[0-9]{3}){1,6}(?![0-9])|[0-9]{1,40})(?:\.[0-9]{1,40})?"
# A number that is no part of a name, a date, a time or a version.
# It is NUMBER with the first digit taken out in front, which makes the search several times quicker.
FREE_NUMBER = re.compile(
    r"[0-9](?<![A-Za-z0-9_.].)(?<![0-9][:/,-].)(?<![A-Za-z]-.)"
    r"(?>(?:[0-9]{0,2}(?:,[0-9]{3}){1,6}(?![0-9])|[0-9]{0,39})(?:\.[0-9]{1,40})?)(?![0-9_]|[:/.-][0-9])"
)
# As much of Europe writes a number: 1.815,50.
DECIMAL_COMMA = r"(?:[0-9]{1,3}(?:\.[0-9]{3}){1,6}|[0-9]{1,40}),[0-9]{1,2}(?![0-9]|,[0-9])"
_DAY = r"[0-9]{1,2}(?:st|nd|rd|th)?"
CURRENCY = r"(?:[$€£¥₹]|(?:USD|EUR|GBP|CHF|JPY) ?)"
_CURRENCY_AFTER = r"(?:[€£元円](?![0-9])|USD|EUR|GBP|CHF|JPY|dollars|euros)"
_STREET_KIND = (
    r"(?:St(?:reet)?|Ave(?:nue)?|Rd|Road|Blvd|Boulevard|Dr(?:ive)?|Ln|Lane|Pl(?:ace|aza)?|Way|Ct|Court|Pkwy|Parkway"
    r"|Sq(?:uare)?|Terrace|Highway|Hwy)"
)
STREET = re.compile(
    rf"[0-9]{{1,5}} (?:(?:(?:[A-Z][a-z]{{0,20}}\.?|[NS][EW]|[0-9]{{1,3}}(?:st|nd|rd|th)) ){{1,3}}{_STREET_KIND}"
    r"|Avenue [A-Z]|Broadway)"
)
# The first alternative that fits a place decides, so the more specific come first.
_VALUE = re.compile(
    # For speed, what starts no value is ruled out first, and so is a plain word that is no part of an address or an id.
    r"(?<![A-Za-z0-9_])(?=[\w.+($€£¥₹-])(?!-{0,2}[a-z]++[ ,\n/:;=\"'()])(?:"
    r"(?P<address>(?<![\\.])[A-Za-z0-9_.+-]{1,64}+@[\w-]{1,63}(?:\.[\w-]{1,63}){0,8}\.[A-Za-z]{2,24}(?![A-Za-z-]|\.\w)"
    rf"|[0-9]{{1,3}}(?:\.[0-9]{{1,3}}){{3}}|{STREET.pattern})"
    rf"|(?P<date>[0-9]{{4}}-[0-9]{{2}}-[0-9]{{2}}|[0-9]{{1,2}}[/.][0-9]{{1,2}}[/.][0-9]{{4}}"
    rf"|{MONTH} {_DAY}\b(?:,? [0-9]{{4}})?|{_DAY} {MONTH}(?:,? [0-9]{{4}})?)(?:T[0-9:.]+Z?)?"
    r"|(?P<time>[0-9]{1,2}:[0-9]{2}(?::[0-9]{2})?(?: ?[AaPp][Mm])?)"
    r"|(?P<phone>(?:\+[0-9]{1,3}[ .-]?)?(?:\([0-9]{2,4}\) ?|[0-9]{3}[.-])[0-9]{3,4}[ .-][0-9]{4}"
    r"|\+[1-9][0-9]{0,2}(?:[ -][0-9]{2,8}){2,5}|\+[1-9][0-9]{9,13})"
    rf"|(?P<amount>{CURRENCY}(?:{DECIMAL_COMMA}|{NUMBER})|(?:{DECIMAL_COMMA}|{NUMBER}) ?{_CURRENCY_AFTER})"
    r"(?:[kKMB]|bn)?"
    r"|(?<![0-9]-)(?P<range>[0-9]{1,4}[-x][0-9]{1,4})(?![.-]?[0-9_])[a-zKMGTB]{0,2}"
    rf"|(?P<number>{NUMBER})(?![.-]?[0-9_]|-[A-Z])(?:st|nd|rd|th|min|[a-zKMGTB]{{1,2}})?"
    r"|(?P<id>(?=[\w.-]{0,80}?[0-9])[A-Za-z0-9]++(?:[_.-][A-Za-z0-9]++){0,12}+)"
    r"|(?P<identifier>(?=[A-Za-z]{0,40}?(?:_|[a-z][A-Z]))[A-Za-z_][A-Za-z0-9_]{3,}+)"
    r")(?![A-Za-z0-9])"
)
_SPAN = re.compile(r"`(?P<code>[^`\n]{2,300})`|\"(?P<plain>[^\"\n]{12,1000})\"|[“«„](?P<curly>[^“”»\n]{12,1000})[”»“]")
FENCE = re.compile(r"^[ \t]*```[^\n]*\n(?P<body>.*?)(?:^[ \t]*```|\Z)", re.MULTILINE | re.DOTALL)
_ESCAPE = re.compile(r"\\(?:[nrt]|u[0-9a-fA-F]{4})")
_BEFORE_LAST_DIGITS = re.compile(r"(?:(?:ending|ends) (?:in|with) \W{0,3}|[*•xX]{4}[ -]?)\Z")
# Arguments whose whole text names something, whatever it looks like.
_ID_ARGUMENT = re.compile(r"(?:(?:^|[._])(?:ids?|zip|zip_?code|post(?:al)?_?code|iban)|[a-z]Ids?)$")
_STREET_ARGUMENT = re.compile(r"(?:address|street)(?:_?line)?_?[12]?$", re.IGNORECASE)
_LINE = re.compile(r"\S[^\n]*")
# A shorter line, such as `else:`, is in every program.
_SHORTEST_CODE = 12
_SHORTEST_ID = 4
# A bare number of this many digits names something, and counts nothing.
_ID_DIGITS = 7


@dataclass(frozen=True, slots=True)
class Value:
    """One specific thing in a reply or in a tool call's arguments."""

    text: str
    kind: ValueKind
    start: int = 0
    """Its place in the reply, or in the argument's own text."""
    argument: str | None = None
    """The name of the argument that holds it, with dots for nesting. None in a reply."""
    repeats: tuple[int, ...] = ()
    """Its later places in the same text."""


def values_in_reply(text: str, argument: str | None = None) -> Iterator[Value]:
    if text.lstrip().startswith("{"):
        text = _ESCAPE.sub(lambda escape: " " * len(escape[0]), text)
    position = 0
    for fence in FENCE.finditer(text):
        yield from _in_prose(text[position : fence.start()], position, argument)
        yield from _lines_of_code(fence["body"], fence.start("body"), argument)
        if fence["body"].lstrip().startswith("{"):
            yield from _between_names(fence["body"], fence.start("body"), argument)
        position = fence.end()
    yield from _in_prose(text[position:], position, argument)


def values_in_call(call: ToolCall) -> Iterator[Value]:
    for argument, leaf in leaves(call.arguments):
        if leaf is None or isinstance(leaf, bool):
            continue
        text = str(leaf)
        if _ID_ARGUMENT.search(argument) and re.fullmatch(r"#?[\w-]{4,80}", text):
            yield Value(text.lstrip("#"), "id", text.count("#"), argument)
        elif _STREET_ARGUMENT.search(argument) and re.fullmatch(r"(?=.*[0-9])(?=.* )[^@\n]{6,200}", text[:201]):
            yield Value(text, "address", 0, argument)
        elif call.action in ("write", "edit", "shell") and "\n" in text:
            yield from _lines_of_code(text, 0, argument)
        else:
            yield from values_in_reply(text, argument)


def as_value(text: str) -> Value:
    """A text that a person asks about, as the one value that it is, or else as a quotation."""
    text = text.strip()
    for value in _in_prose(text, 0, None):
        if value.text == text:
            return value
    return Value(text, "quotation")


def _lines_of_code(text: str, offset: int, argument: str | None) -> Iterator[Value]:
    for line in _LINE.finditer(text):
        code = line[0].rstrip()
        start = offset + line.start()
        if code[0].isdecimal():
            code = without_line_numbers(line[0]).strip()
            start += line[0].find(code)
        if len(code) >= _SHORTEST_CODE:
            yield Value(code, "code", start, argument)


def _in_prose(text: str, offset: int, argument: str | None) -> Iterator[Value]:
    for span in _SPAN.finditer(text):
        group = span.lastgroup or 0
        if " " in span[group].strip() and len(span[group]) >= _SHORTEST_CODE:
            yield Value(span[group], "code" if span["code"] else "quotation", offset + span.start(group), argument)
        elif span["code"] and re.fullmatch("[a-z]{4,}|[A-Z]{4,}", span["code"]):
            yield Value(span["code"], "identifier", offset + span.start(group), argument)
    position = 0
    for mention in mentions(text):
        yield from _between_names(text[position : mention.start], offset + position, argument)
        yield Value(mention.name, "url" if is_url(mention.name) else "path", offset + mention.start, argument)
        position = mention.end
    yield from _between_names(text[position:], offset + position, argument)


def _between_names(text: str, offset: int, argument: str | None) -> Iterator[Value]:
    for found in _VALUE.finditer(text):
        group = found.lastgroup or ""
        written, start = found[group], found.start(group)
        if group == "range":
            for end in re.finditer("[0-9]{2,}", written):
                yield Value(end[0], "number", offset + start + end.start(), argument)
        elif group == "number" and len(written) == 4 and _BEFORE_LAST_DIGITS.search(text, max(0, start - 16), start):
            yield Value(written, "id", offset + start, argument)
        elif kind := _kind_of(group, written):
            yield Value(written, kind, offset + start, argument)


def _kind_of(group: str, text: str) -> ValueKind | None:
    """The kind that a match of `_VALUE` has. None if it is too common to be traced, as a single digit is."""
    if group == "id":
        return "id" if len(text) >= _SHORTEST_ID else None
    if group == "number" and text.isdecimal():
        if len(text) >= _ID_DIGITS:
            return "id"
        return "number" if len(text) > 1 else None
    return cast(ValueKind, group)
