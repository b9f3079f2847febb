"""Streams the JSON objects of a file: JSON Lines, one array, or pretty-printed documents one after another."""

import io
import json
import re
from collections.abc import Iterable, Iterator
from functools import partial
from itertools import islice
from typing import Any, NamedTuple

from pydantic_core import from_json, to_json

from inview.ingest.files import limits
from inview.ingest.files.anomalies import Anomalies, Place
from inview.ingest.files.log_files import LogFile, OverLimit, Unreadable

Json = dict[str, Any]

_ESCAPE = re.compile(r"(\\\\|\\u[dD][89abAB]\w\w\\u[dD][c-fC-F]\w\w)|\\u[dD][89a-fA-F]\w\w")
_OPENS_DOCUMENT = re.compile(r'\s*(?:\[\s*(?:\{|$)|\{\s*(?:"|$))')
_PIECE = 2**24
_DECODER = json.JSONDecoder()
_BETWEEN = re.compile(r"[\s,]*")


class Record(NamedTuple):
    value: Json
    place: Place
    array: int | None = None
    """The line of the top-level array that holds it, if one does."""
    text: str = ""
    """Its source, if that spans lines."""


def parse(text: str, *, cut_off: bool = False) -> Any:
    """JSON, with half a surrogate pair read as U+FFFD. Logs that cut text by UTF-16 length hold those."""
    try:
        return from_json(text, allow_partial=cut_off)
    except ValueError:
        return from_json(_ESCAPE.sub(lambda escape: escape[1] or r"\ufffd", text), allow_partial=cut_off)


def read_records(
    file: LogFile, anomalies: Anomalies, most_lines: int | None = None, *, salvage: bool = False
) -> Iterator[Record]:
    """Damage is counted and passed over. It raises only when nothing at all could be read.

    With `salvage`, a file whose one document is cut off gives what comes before the cut.
    """
    found, place = False, Place(file.name, 0)
    try:
        with file.open() as stream:
            encoding = json.detect_encoding(stream.read(4))
            stream.seek(0)
            text = io.TextIOWrapper(stream, encoding, errors="replace", newline="\n")
            for number, line in enumerate(islice(iter(partial(text.readline, _PIECE), ""), most_lines), 1):
                if len(line) == _PIECE and line[-1] != "\n":
                    line = _rest(line, text, whole_file=False)
                if line.isspace():
                    continue
                file.on_read(len(line))
                place = Place(file.name, number)
                try:
                    value = parse(line.removeprefix("\ufeff"))
                except ValueError as error:
                    if not found and _OPENS_DOCUMENT.match(line):
                        yield from _documents(_rest(line, text, whole_file=True), place, anomalies, salvage)
                        return
                    _lose(place, anomalies, error)
                    continue
                for record in _objects(value, place, anomalies):
                    found = True
                    yield record
    except Unreadable as error:
        if not found or isinstance(error, OverLimit):
            error.file = file.name
            raise
        anomalies.note("file", place, f"cut short ({error})")


def _rest(start: str, text: io.TextIOWrapper, *, whole_file: bool) -> str:
    """The rest of a line or of the file, read in pieces so that too much is refused before it is all in memory."""
    limit, noun = (limits.DOCUMENT_CHARACTERS, "document") if whole_file else (limits.LINE_CHARACTERS, "line")
    pieces, size = [start], len(start)
    while (whole_file or pieces[-1][-1] != "\n") and (piece := (text.read if whole_file else text.readline)(_PIECE)):
        pieces.append(piece)
        if (size := size + len(piece)) > limit:
            raise OverLimit(f"holds a {noun} longer than the limit of {limits.in_words(limit)}")
    return "".join(pieces)


def _lose(place: Place, anomalies: Anomalies, error: Exception | None = None) -> None:
    if isinstance(error, RecursionError) or "recursion limit" in str(error):
        anomalies.lose("line", place, f"nested deeper than the limit of {limits.NESTING} levels")
    else:
        anomalies.lose("unreadable line", place)
    if anomalies.losses(place.file) > limits.DAMAGED_LINES:
        raise OverLimit(f"holds more than the limit of {limits.DAMAGED_LINES:,} unreadable lines")


def _objects(
    value: Any, place: Place, anomalies: Anomalies, array: int | None = None, text: str = ""
) -> Iterable[Record]:
    values, array = (value, place.line) if isinstance(value, list) else ([value], array)
    for member in values:
        if isinstance(member, dict):
            yield Record(member, place, array, text)
        elif isinstance(member, list) and member and all(isinstance(inner, dict) for inner in member):
            yield Record({"messages": member}, place, array)
        else:
            _lose(place, anomalies)


def _documents(text: str, place: Place, anomalies: Anomalies, salvage: bool) -> Iterator[Record]:
    """Values that span lines. After damage it resumes at the next object that is indented alike."""
    position, array, damaged = 0, None, False
    while True:
        start = _skip(text, position)
        place = Place(place.file, place.line + text.count("\n", position, start))
        if start == len(text):
            return
        if text[start] == "]" or (text[start] == "[" and array is None):
            position, array = start + 1, place.line if text[start] == "[" else None
            continue
        try:
            end = _end_after_damage(text, start) if damaged else _DECODER.raw_decode(text, start)[1]
            value = parse(source := text[start:end])
            wrapped = [value] if isinstance(value, list) else value
            yield from _objects(wrapped, place, anomalies, array, source)
            salvage = False
        except (ValueError, RecursionError) as error:
            indent = text[text.rfind("\n", 0, start) + 1 : start]
            end = text.find(f"\n{indent if indent.isspace() else ''}{{", start)
            if end < 0 and salvage and (rest := _before_the_cut(text[start:])):
                anomalies.note("document", Place(place.file, place.line + text.count("\n", start)), "cut off")
                yield Record(rest, place, array, text[start:])
                return
            stop = error.pos + start * damaged if isinstance(error, json.JSONDecodeError) else start
            if end < 0 and salvage and (rest := _before_the_cut(text[start:stop])):
                at = Place(place.file, place.line + text.count("\n", start, stop))
                anomalies.note("document", at, "read only up to a fault in its JSON")
                yield Record(rest, place, array, text[start:stop])
                return
            _lose(place, anomalies, error)
            if end < 0:
                return
            damaged = True
        position, place = end, Place(place.file, place.line + text.count("\n", start, end))


def _end_after_damage(text: str, start: int) -> int:
    """A decoder's error counts the lines of all that it was given, so it is given a piece that grows as needed."""
    size = 4096
    while True:
        try:
            return start + _DECODER.raw_decode(text[start : start + size])[1]
        except json.JSONDecodeError as error:
            ran_out = error.pos > size - 16 or error.msg.startswith("Unterminated string")
            if start + size >= len(text) or not ran_out:
                raise
        size *= 4


def _before_the_cut(text: str) -> Json | None:
    """Drops the entry that was being written: the last of the outermost list that has others."""
    try:
        document = last = parse(text, cut_off=True)
    except ValueError:
        return None
    while last and isinstance(last, dict | list):
        if isinstance(last, list) and len(last) > 1:
            last.pop()
            return document if isinstance(document, dict) else None
        last = last[-1] if isinstance(last, list) else next(reversed(last.values()))
    return document if isinstance(document, dict) else None


def _skip(text: str, position: int) -> int:
    gap = _BETWEEN.match(text, position)
    return gap.end() if gap else position


def as_text(value: Any) -> str:
    return value if isinstance(value, str) else "" if value is None else to_json(value).decode()
