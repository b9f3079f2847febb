"""Streams the JSON objects of a file: JSON Lines, one array, or pretty-printed documents one after another.

The rows of a CSV or Parquet file come as such objects too.
"""

import codecs
import io
import json
import re
from collections.abc import Iterable, Iterator
from contextlib import suppress
from functools import partial
from itertools import chain, islice
from typing import IO, Any, AnyStr, NamedTuple, cast

from pydantic_core import from_json, to_json

from inview.ingest.files import limits, tables
from inview.ingest.files.anomalies import Anomalies, Place
from inview.ingest.files.log_files import LogFile, OverLimit, Unreadable

Json = dict[str, Any]

_ESCAPE = re.compile(r"(\\\\|\\u[dD][89abAB]\w\w\\u[dD][c-fC-F]\w\w)|\\u[dD][89a-fA-F]\w\w")
_OPENS_DOCUMENT = re.compile(r'\s*(?:\[\s*(?:\{|$)|\{\s*(?:"|$))')
_PREFIX = re.compile(r'[^{]{1,200}(?=\{\s*")')
# No decoder gives half a surrogate pair, so one can mark the bytes that could not be decoded.
_BAD_BYTES = "\udcff"
_MARK_BAD_BYTES = "inview.mark"
codecs.register_error(_MARK_BAD_BYTES, lambda error: (_BAD_BYTES, cast(UnicodeDecodeError, error).end))
_PIECE = 2**24
_DECODER = json.JSONDecoder()
_BETWEEN = re.compile(r"[\s,]*")


class Record(NamedTuple):
    """One JSON object of a file."""

    value: Json
    place: Place
    array: int | None = None
    """The line of the top-level array that holds it, if one does."""
    text: str = ""
    """Its source, if that spans lines."""
    is_row: bool = False
    """It is a row of a table."""
    line: bytes = b""
    """Its source, if that is one sound line."""


def parse(text: str, *, cut_off: bool = False) -> Any:
    """JSON, with half a surrogate pair read as U+FFFD. Logs that cut text by UTF-16 length hold those."""
    try:
        return from_json(text, allow_partial=cut_off)
    except ValueError:
        return from_json(_ESCAPE.sub(lambda escape: escape[1] or r"\ufffd", text), allow_partial=cut_off)


def read_records(
    file: LogFile, anomalies: Anomalies, most_lines: int | None = None, *, salvage: bool = False
) -> Iterator[Record]:
    """The file's JSON objects. Damage is counted and passed over, and raises only if nothing could be read.

    With `salvage`, a file whose one document is cut off gives what comes before the cut.
    """
    last = None
    try:
        with file.open() as stream:
            for last in _records(stream, file, anomalies, most_lines, salvage):
                yield last
    except Unreadable as error:
        if last is None or isinstance(error, OverLimit):
            error.file = file.name
            raise
        anomalies.note("file", last.place, f"cut short ({error})")


def after_prefix(line: str) -> Json | None:
    """The object that ends a line, if text stands before it, such as the time that a log collector adds."""
    if prefix := _PREFIX.match(line):
        with suppress(ValueError):
            return cast(Json, parse(line[prefix.end() :]))
    return None


def opening_object(line: bytes) -> Json | None:
    """The object on a file's first line, if that shows the file to be JSON Lines in UTF-8."""
    if line.startswith(b"{") and line.endswith(b"\n"):
        with suppress(ValueError):
            return cast(Json, from_json(line))
    return None


def byte_lines(stream: IO[bytes]) -> Iterator[bytes]:
    return _lines(stream, b"\n")


def line_records(lines: Iterable[bytes], first_number: int, file: LogFile, anomalies: Anomalies) -> Iterator[Record]:
    """The records in some lines of such a file. A sound line is parsed as bytes, which saves decoding it."""
    for number, line in enumerate(lines, first_number):
        file.on_read(len(line))
        place = Place(file.name, number)
        try:
            value = from_json(line)
        except ValueError:
            value = None
        if isinstance(value, dict):
            yield Record(value, place, line=line)
        else:
            text = _without_bad_bytes(line.decode(errors=_MARK_BAD_BYTES), place, anomalies)
            yield from _json_records([(text, place)], None, anomalies, salvage=False)


def _records(
    stream: IO[bytes], file: LogFile, anomalies: Anomalies, most_lines: int | None, salvage: bool
) -> Iterator[Record]:
    line = stream.readline(_PIECE)
    if opening := opening_object(line):
        file.on_read(len(line))
        yield Record(opening, Place(file.name, 1), line=line)
        yield from line_records(islice(byte_lines(stream), most_lines and most_lines - 1), 2, file, anomalies)
        return
    stream.seek(0)
    start = stream.read(4)
    stream.seek(0)
    if tables.is_parquet(start):
        rows = tables.parquet_rows(stream, file)
    else:
        text = io.TextIOWrapper(stream, json.detect_encoding(start), errors=_MARK_BAD_BYTES, newline="\n")
        lines = islice(_numbered_lines(text, file, anomalies), most_lines)
        first = list(islice(lines, 1))
        separator = tables.csv_separator(first[0][0]) if first else None
        if not separator:
            yield from _json_records(chain(first, lines), text, anomalies, salvage)
            return
        rows = tables.csv_rows((line for line, _ in chain(first, lines)), separator, file, anomalies)
    for row, place in rows:
        yield Record(row, place, is_row=True)


def _json_records(
    lines: Iterable[tuple[str, Place]], text: IO[str] | None, anomalies: Anomalies, salvage: bool
) -> Iterator[Record]:
    """The records of the lines. If the first record spans lines, the rest of `text`, if given, is read with it."""
    found = False
    for line, place in lines:
        if line.isspace():
            continue
        try:
            value = parse(line.removeprefix("\ufeff"))
        except ValueError as error:
            if text and not found and _OPENS_DOCUMENT.match(line):
                rest = iter(partial(text.read, _PIECE), "")
                whole = _joined(line, rest, limits.DOCUMENT_CHARACTERS, "document")
                yield from _documents(_without_bad_bytes(whole, place, anomalies), place, anomalies, salvage)
                return
            _lose(place, anomalies, error, "with text before the JSON" if after_prefix(line) else "")
            continue
        for record in _objects(value, place, anomalies):
            found = True
            yield record


def _numbered_lines(text: io.TextIOWrapper, file: LogFile, anomalies: Anomalies) -> Iterator[tuple[str, Place]]:
    for number, line in enumerate(_lines(text, "\n"), 1):
        file.on_read(len(line))
        place = Place(file.name, number)
        yield _without_bad_bytes(line, place, anomalies), place


def _without_bad_bytes(text: str, place: Place, anomalies: Anomalies) -> str:
    """The text with U+FFFD for the bytes that could not be decoded. The lines that had any are counted."""
    if _BAD_BYTES not in text:
        return text
    for number, line in enumerate(text.split("\n"), place.line):
        if _BAD_BYTES in line:
            anomalies.note("line", Place(place.file, number), "with bytes that are not valid UTF-8, shown as \ufffd")
    return text.replace(_BAD_BYTES, "\ufffd")


def _lines(stream: IO[AnyStr], newline: AnyStr) -> Iterator[AnyStr]:
    while line := stream.readline(_PIECE):
        if len(line) == _PIECE and not line.endswith(newline):
            line = _joined(line, _rest_of_line(stream, newline), limits.LINE_CHARACTERS, "line")
        yield line


def _rest_of_line(stream: IO[AnyStr], newline: AnyStr) -> Iterator[AnyStr]:
    while piece := stream.readline(_PIECE):
        yield piece
        if piece.endswith(newline):
            return


def _joined(start: AnyStr, rest: Iterable[AnyStr], limit: int, noun: str) -> AnyStr:
    """The pieces as one text. One that is over the limit is refused before it is all in memory."""
    pieces = [start]
    size = len(start)
    for piece in rest:
        pieces.append(piece)
        size += len(piece)
        if size > limit:
            raise OverLimit(f"holds a {noun} longer than the limit of {limits.in_words(limit)}")
    return start[:0].join(pieces)


def _lose(place: Place, anomalies: Anomalies, error: Exception | None = None, detail: str = "") -> None:
    if isinstance(error, RecursionError) or "recursion limit" in str(error):
        anomalies.lose("line", place, f"nested deeper than the limit of {limits.NESTING} levels")
    else:
        anomalies.lose("unreadable line", place, detail)
    if anomalies.losses(place.file) > limits.DAMAGED_LINES:
        raise OverLimit(f"holds more than the limit of {limits.DAMAGED_LINES:,} unreadable lines")


def _objects(
    value: Any, place: Place, anomalies: Anomalies, array: int | None = None, text: str = ""
) -> Iterable[Record]:
    """The records in one parsed value. A list of objects inside a list is taken as one conversation's messages."""
    if isinstance(value, list):
        values = value
        array = place.line
    else:
        values = [value]
    for member in values:
        if isinstance(member, dict):
            yield Record(member, place, array, text)
        elif isinstance(member, list) and member and all(isinstance(inner, dict) for inner in member):
            yield Record({"messages": member}, place, array)
        else:
            _lose(place, anomalies)


def _documents(text: str, place: Place, anomalies: Anomalies, salvage: bool) -> Iterator[Record]:
    """The records of values that span lines. After damage it resumes at the next object that is indented alike."""
    end = 0
    array = None
    damaged = False
    while True:
        start = _skip(text, end)
        place = _further(place, text, end, start)
        if start == len(text):
            return
        if text[start] == "]" or (text[start] == "[" and array is None):
            array = place.line if text[start] == "[" else None
            end = start + 1
            continue
        try:
            end = _end_after_damage(text, start) if damaged else _DECODER.raw_decode(text, start)[1]
            source = text[start:end]
            value = parse(source)
            wrapped = [value] if isinstance(value, list) else value
            yield from _objects(wrapped, place, anomalies, array, source)
            salvage = False
        except (ValueError, RecursionError) as error:
            end = _next_object(text, start)
            if end < 0 and salvage:
                fault = _fault_offset(error, start, damaged)
                if record := _salvaged(text[start:], fault, place, anomalies):
                    yield record._replace(array=array)
                    return
            _lose(place, anomalies, error)
            if end < 0:
                return
            damaged = True
        place = _further(place, text, start, end)


def _further(place: Place, text: str, start: int, stop: int) -> Place:
    """The place of `stop` in the text, given that of `start`."""
    return Place(place.file, place.line + text.count("\n", start, stop))


def _next_object(text: str, start: int) -> int:
    """Where the next object with the indent of the one at `start` begins, or -1."""
    before = text[text.rfind("\n", 0, start) + 1 : start]
    indent = before if before.isspace() else ""
    return text.find("\n" + indent + "{", start)


def _fault_offset(error: Exception, start: int, damaged: bool) -> int:
    """How far past `start` the decoder failed. After damage it is given only the text from `start` on."""
    if not isinstance(error, json.JSONDecodeError):
        return 0
    return error.pos if damaged else error.pos - start


def _salvaged(text: str, fault: int, place: Place, anomalies: Anomalies) -> Record | None:
    """What can be read of a document that is cut off, or that has a fault at the given offset."""
    for stop, detail in ((len(text), "cut off"), (fault, "read only up to a fault in its JSON")):
        if value := _before_the_cut(text[:stop]):
            anomalies.note("document", _further(place, text, 0, stop), detail)
            return Record(value, place, text=text[:stop])
    return None


def _end_after_damage(text: str, start: int) -> int:
    """Where the value at `start` ends.

    A decoder's error counts the lines of all that it was given, which is slow. So it gets a piece that grows as needed.
    """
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
    """The document without the entry that was being written: the last of the outermost list that has others."""
    try:
        document = last = parse(text, cut_off=True)
    except ValueError:
        return None
    while last and isinstance(last, dict | list):
        if isinstance(last, list) and len(last) > 1:
            last.pop()
            break
        last = last[-1] if isinstance(last, list) else next(reversed(last.values()))
    return document if isinstance(document, dict) else None


def _skip(text: str, position: int) -> int:
    gap = _BETWEEN.match(text, position)
    return gap.end() if gap else position


def as_text(value: Any) -> str:
    """A string as it is, None as an empty one, and anything else as JSON."""
    if value is None:
        return ""
    return value if isinstance(value, str) else to_json(value).decode()
