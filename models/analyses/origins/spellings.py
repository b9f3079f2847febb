"""The usual spellings of a value, in a form from which case, separators and JSON's escapes are gone."""

import re
from functools import lru_cache
from itertools import chain

from inview.models.analyses.origins.arithmetic import WrittenNumber
from inview.models.analyses.origins.values import DECIMAL_COMMA, NUMBER, STREET, Value
from inview.models.context.text.line_prefixes import without_line_numbers
from inview.models.context.text.scanning import has_foreign_letters

_MONTHS = "january february march april may june july august september october november december".split()  # noqa: SIM905
_ESCAPE = re.compile(r"\\(?<!\\\\)\\*+(?:[nrt]|u([0-9a-fA-F]{4}))")
# A pattern that starts with a set, and not with a repeat, is found several times sooner.
_NOT_ASCII = re.compile(r"[^\x00-\x7f][^\x00-\x7f]*")
_ONLY_WORDS = bytes(code if code > 127 or chr(code).isalnum() else ord(" ") for code in range(256)).lower()
_ONLY_ASCII_WORDS = _ONLY_WORDS[:128].ljust(256)
_NUMBER = re.compile(NUMBER)
_DECIMAL_COMMA = re.compile(rf"(?<![0-9,.]){DECIMAL_COMMA}")
_ONLY_DIGITS = bytes(code if chr(code) in "0123456789,." else ord(" ") for code in range(256))


def folded(text: str) -> str:
    """The text's words in lower case, with one space before, between and after them."""
    unescaped = _ESCAPE.sub(_unescaped, text) if "\\" in text else text
    # A backslash is a separator in a Windows path and an escape in JSON, so such a text is given both ways.
    return _words(text) if unescaped == text else _words(text) + _words(unescaped)


def spellings(value: Value) -> set[str]:
    """What `folded` can make of the value in another text."""
    if value.kind == "date":
        return _dates(value.text)
    if value.kind == "time":
        return _times(value.text)
    text = value.text
    if value.kind == "url":
        text = re.sub(r"^\w+://(?:www\.)?", "", text)
    elif value.kind in ("code", "quotation"):
        text = without_line_numbers(text)
    words = _words(text)
    found = {words}
    if value.kind in ("id", "phone", "identifier"):
        joined = words.replace(" ", "")
        found.add(f" {joined} ")
        found.add(_words(re.sub(r"(?<=[A-Za-z])(?=[0-9])|(?<=[a-z])(?=[A-Z])", " ", text)))
    if value.kind == "id":
        found |= _parts_of_longer_ids(text)
    if value.kind == "address" and STREET.fullmatch(text):
        found.add(_house_and_street(words))
    if value.kind == "phone":
        # With or without the country's code, however the digits are grouped.
        digits = words.replace(" ", "")[-10:]
        found |= {f"{digits} ", f" {digits[:3]} {digits[3:6]} {digits[6:]} "}
    return {spelling for spelling in found if spelling.strip()}


def figure_of(value: Value) -> WrittenNumber | None:
    """What an amount or a number counts."""
    if value.kind not in ("amount", "number"):
        return None
    if found := _DECIMAL_COMMA.search(value.text):
        return WrittenNumber.of(found[0].replace(".", "").replace(",", "."))
    found = _NUMBER.search(value.text)
    return WrittenNumber.of(found[0]) if found else None


def numbers_in(text: str) -> set[float]:
    """Every number in the text, without its sign. `1,200` is one number, and also two of a list."""
    # To cut out the runs of digits first is several times quicker than to search the whole text.
    pieces = set(text.encode(errors="replace").translate(_ONLY_DIGITS).split())
    return set(chain.from_iterable(map(_readings, pieces)))


@lru_cache(maxsize=2**14)
def _readings(piece: bytes) -> tuple[float, ...]:
    text = piece.decode()
    written = _NUMBER.findall(text)
    if "," in text:
        written += [part for number in written for part in number.split(",")]
        written += [number.replace(".", "").replace(",", ".") for number in _DECIMAL_COMMA.findall(text)]
    return tuple(float(number.replace(",", "")) for number in written)


def _words(text: str) -> str:
    table = _ONLY_ASCII_WORDS
    if has_foreign_letters(text):
        text = _NOT_ASCII.sub(lambda run: "".join(map(_set_apart, run[0].casefold())), text)
        table = _ONLY_WORDS
    words = b" ".join(text.encode(errors="replace").translate(table).split()).decode()
    return f" {words} "


@lru_cache(maxsize=2**14)
def _set_apart(character: str) -> str:
    """Outside ASCII each letter is a word of its own, because some scripts put no space between words."""
    if character.isascii():
        return character
    return f" {character} " if character.isalnum() else " "


def _unescaped(escape: re.Match[str]) -> str:
    return chr(int(escape[1], 16)) if escape[1] else " "


def _house_and_street(words: str) -> str:
    """The start of a street address, as far as the first letter of its first word that may be abbreviated."""
    house, first, *_ = words.split()
    if re.fullmatch("(?:north|south)?(?:east|west)?|[nsew]{1,2}", first):
        return f" {house} {first[0]}"
    return f" {house} {first} "


def _parts_of_longer_ids(text: str) -> set[str]:
    """People write the start of a hash, the last digits of a card, and a version with or without its v."""
    if re.fullmatch(r"[0-9]{4}", text):
        return {f"{text} "}
    if re.fullmatch(r"[0-9a-f]{7,}", text) and not text.isdecimal():
        return {f" {text}"}
    if re.fullmatch(r"v?[0-9]+(?:\.[0-9]+)+", text):
        version = _words(text.removeprefix("v"))
        return {version, f" v{version.lstrip()}"}
    return set()


def _dates(text: str) -> set[str]:
    numbers = [int(number) for number in re.findall(r"[0-9]+", text)]
    year = next((number for number in numbers if number > 999), None)
    small = [number for number in numbers if number <= 999]
    named = re.search(r"[A-Z][a-z]{2}", text)
    if named:
        month = [name[:3] for name in _MONTHS].index(named[0].lower()) + 1
        readings = [(month, small[0])]
    elif numbers[0] == year:
        readings = [(small[0], small[1])]
    else:
        readings = [(small[0], small[1]), (small[1], small[0])]
    found = {_words(text)}
    for month, day in readings:
        if 1 <= month <= 12:
            found |= _spellings_of_day(year, month, day)
    return found


def _spellings_of_day(year: int | None, month: int, day: int) -> set[str]:
    """People leave the year out where it is plain, so a month's name with the day is enough."""
    before = f" {year}" if year else ""
    after = f"{year} " if year else ""
    found = {f"{before} {month:02} {day:02} ", f"{before} {month:02} {day:02}t"}
    if year:
        found |= {f" {year}{month:02}{day:02} ", f" {month} {day} {after}", f" {day} {month} {after}"}
        found |= {f" {year} {month} {day} ", f" {year} 年 {month} 月 {day} ", f" {month} {day} {year % 100:02} "}
        found |= {f" {month:02} {day:02} {after}", f" {day:02} {month:02} {after}"}
    for name in (_MONTHS[month - 1], _MONTHS[month - 1][:3]):
        found |= {f" {name} {day:02} ", f" {day:02} {name} "}
        for ending in ("", "st", "nd", "rd", "th"):
            found |= {f" {name} {day}{ending} ", f" {day}{ending} {name} ", f" {day}{ending} of {name} "}
    return found


def _times(text: str) -> set[str]:
    hour, minute = (int(number) for number in re.findall(r"[0-9]+", text)[:2])
    half = text[-2:].lower()
    if half in ("am", "pm"):
        hour %= 12
    if half == "pm":
        hour += 12
    clock = f"{hour % 12 or 12}"
    half = "pm" if hour >= 12 else "am"
    found = {_words(text), f" {hour:02} {minute:02} ", f"t{hour:02} {minute:02} ", f" {clock} {minute:02} {half} "}
    if not minute:
        found |= {f" {clock}{half} ", f" {clock} {half} "}
    return found
