"""The one step that masks secrets in whatever is shown.

The terminal, JSON, markup, charts' labels and `phrases.snippet` all call it, so a new command or page is masked without
asking. Patterns work on any text. Once `learn` has seen a trace, its secrets are also found where they are repeated or
cut short. Analyses, searches and ids never see a mask.
"""

import weakref
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from contextvars import ContextVar
from typing import Any

from inview.models.facts.trace import Trace
from inview.models.results.summary import full_title, title_of
from inview.viewer.wording.secrets.escapes import Span, readings
from inview.viewer.wording.secrets.known import KnownSecrets
from inview.viewer.wording.secrets.search import MASK, find_secrets

# The fields and columns that programs join on.
ID_FIELDS = frozenset(
    {"id", "trace", "trace_id", "invocation", "parent", "agent", "block", "block_id", "blocks", "replaced_by"}
    | {"finding_id", "fingerprint", "target", "text_hash", "digest", "holder_id", "began_id", "result_id"}
)
_NOT_TEXT = frozenset({int, float, bool, type(None)})


class Masker:
    """Masks what the patterns find, and the secrets that it has learned."""

    def __init__(self, *, on: bool = True) -> None:
        self.on = on
        self._known = KnownSecrets()
        self._secrets_by_text: dict[str, list[Span]] = {}
        self._masked: dict[str, str] = {}
        self._masked_names: dict[tuple[Any, ...], list[Any]] = {}

    def learn(self, secrets: KnownSecrets) -> None:
        self._known.update(secrets)
        self._secrets_by_text.clear()
        self._masked.clear()
        self._masked_names.clear()

    def whole(self, text: str) -> str:
        if text not in self._masked:
            self._masked[text] = self.part(text, 0, len(text))
        return self._masked[text]

    def json(self, value: Any) -> Any:
        if isinstance(value, str):
            return self.whole(value)
        if isinstance(value, (list, tuple)):
            return list(map(self.json, value))
        if isinstance(value, (dict, Mapping)):
            fields = [
                field if type(field) in _NOT_TEXT or name in ID_FIELDS else self.json(field)
                for name, field in value.items()
            ]
            return dict(zip(self._names(tuple(value)), fields, strict=True))
        return value

    def _names(self, names: tuple[Any, ...]) -> list[Any]:
        """An object's keys, masked and still distinct. Rows share their keys, so each set is masked once."""
        if names not in self._masked_names:
            self._masked_names[names] = distinct(map(self.json, names))
        return self._masked_names[names]

    def part(self, text: str, start: int, stop: int) -> str:
        """`text[start:stop]`, masked. The whole text is searched, since a secret may reach past the slice."""
        if not self.on:
            return text[start:stop]
        pieces: list[str] = []
        position = start
        for first, last in self._secrets(text):
            if first >= stop or last <= position:
                continue
            # Secrets that touch or overlap share one mask.
            if not pieces or first > position:
                pieces += [text[position:first], MASK]
            position = last
        return "".join(pieces) + text[position:stop]

    def widened(self, text: str, start: int, stop: int) -> Span:
        """The slice, with the whole of each secret that reaches into it."""
        for first, last in self._secrets(text) if self.on else ():
            if first < stop and last > start:
                start, stop = min(start, first), max(stop, last)
        return start, stop

    def _secrets(self, text: str) -> list[Span]:
        if text not in self._secrets_by_text:
            self._secrets_by_text[text] = sorted(
                reading.in_original(span)
                for reading in readings(text)
                for span in (*find_secrets(reading.text), *self._known.find(reading.text))
            )
        return self._secrets_by_text[text]


_in_use: ContextVar[Masker | None] = ContextVar("masker", default=None)
_secrets_by_trace: dict[int, KnownSecrets] = {}
_latest_by_trace_id: weakref.WeakValueDictionary[str, KnownSecrets] = weakref.WeakValueDictionary()


@contextmanager
def showing(*, masked: bool) -> Iterator[None]:
    """Surrounds one command, or one drawing of a page. Outside it, masking is on and nothing is learned."""
    token = _in_use.set(Masker(on=masked))
    try:
        yield
    finally:
        _in_use.reset(token)


def is_on() -> bool:
    return _masker().on


def learn(source: Trace | KnownSecrets) -> None:
    """Has these secrets masked in all that this command or page goes on to show."""
    masker = _in_use.get()
    if masker and masker.on:
        masker.learn(secrets_of(source) if isinstance(source, Trace) else source)


def mask(text: str) -> str:
    return _masker().whole(text)


def mask_around(before: str, marked: str, after: str) -> tuple[str, str, str]:
    """A text in three parts, masked as one. A secret that reaches into the marked part is masked there."""
    text = before + marked + after
    masker = _masker()
    start, stop = masker.widened(text, len(before), len(before) + len(marked))
    return masker.part(text, 0, start), masker.part(text, start, stop), masker.part(text, stop, len(text))


def masked_title(trace: Trace) -> str:
    """A trace's title, masked before it is shortened."""
    return title_of(trace.model_copy(update={"title": mask(full_title(trace))}))


def mask_json(value: Any) -> Any:
    """A value for JSON, with each string masked but for the ids."""
    return _masker().json(value)


def distinct(names: Iterable[Any]) -> list[Any]:
    """The names, with a number after each that masking has made the same as an earlier one."""
    taken: dict[Any, None] = {}
    for name in names:
        taken[f"{name} ({len(taken) + 1})" if name in taken else name] = None
    return list(taken)


def secrets_of(trace: Trace) -> KnownSecrets:
    """The secrets anywhere in a trace. They are looked for once, and kept for as long as the trace is.

    A followed log gives a new trace whenever it grows. Only the texts that the last one lacked are searched.
    """
    if id(trace) not in _secrets_by_trace:
        texts = [
            *(block.text for block in trace.blocks),
            trace.title,
            trace.description,
            *(event.detail for event in trace.events),
            *(call.error for call in trace.invocations),
        ]
        secrets = KnownSecrets(filter(None, texts), _latest_by_trace_id.get(trace.id))
        _secrets_by_trace[id(trace)] = _latest_by_trace_id[trace.id] = secrets
        weakref.finalize(trace, _secrets_by_trace.pop, id(trace), None)
    return _secrets_by_trace[id(trace)]


def _masker() -> Masker:
    return _in_use.get() or Masker()
