"""Finds each model call once. A call can have wrappers above it, and a twin from a second instrumentation."""

from bisect import bisect_left
from collections import defaultdict
from collections.abc import Hashable, Iterator
from dataclasses import dataclass, field, replace
from functools import cached_property
from itertools import takewhile

from inview.ingest.assembly.builder import key_of
from inview.ingest.assembly.requests.lineage import place_of
from inview.ingest.assembly.telemetry.conventions import (
    Capture,
    SpanKind,
    capture,
    fullest,
    head_of,
    kind_of,
    producer_of,
    session_of,
)
from inview.ingest.assembly.telemetry.payloads import Prompt
from inview.ingest.assembly.telemetry.spans import Forest, Span
from inview.ingest.decoders.responses import Response
from inview.ingest.files.anomalies import Anomalies
from inview.models.facts.ids import stable_id
from inview.models.facts.trace import Usage

# Two instrumentations read the clock apart, and some round it to milliseconds.
_SKEW = 5_000_000
# LangSmith's wrapper of the Claude Agent SDK writes a span for each content block of a response.
_PIECEWISE = "claude.assistant.turn"


@dataclass(eq=False)
class ModelCall:
    captures: list[Capture]
    """The innermost first."""
    within: list[Span] = field(default_factory=list)
    """The spans of the agents and tools that it ran in, the nearest first."""

    @property
    def span(self) -> Span:
        return self.captures[0].span

    @property
    def home(self) -> Capture:
        """A twin can be alone in a trace of its own, while the outer one is with the rest of the run."""
        outer = self.captures[-1]
        return next(one for one in self.captures if one.span.trace == outer.span.trace)

    @property
    def id(self) -> str:
        """It depends only on the innermost span. Where it can, it is what a wrapper that came first also gave."""
        return fingerprint(self.captures[0]) or self.span.id

    @property
    def session(self) -> str | None:
        """Only one that comes with the messages: an id that arrived later would move the call to another trace."""
        return session_of(self.home.span) if self.home.own_content or self.home.span.exported else None

    @cached_property
    def prompt(self) -> Prompt:
        inherited = head_of(self.within[0]) if self.within and kind_of(self.within[0]) == "agent" else []
        return _best([prompt for one in self.captures for prompt in one.prompts] + inherited)

    @cached_property
    def response(self) -> Response:
        responses = [one.response for one in self.captures]
        usage = Usage()
        for other in (response.usage for response in responses):
            if usage.input_tokens in (None, other.input_tokens):
                usage = other.model_copy(update=usage.model_dump(exclude_none=True))
        id_, model, stop = (
            next(filter(None, (getattr(response, fact) for response in responses)), None)
            for fact in ("id", "model", "stop_reason")
        )
        parts = fullest(responses).parts
        # A wrapper also fails when the application cannot use a sound reply.
        error = responses[0].error or (None if parts or usage.input_tokens else responses[-1].error)
        return Response(id_, model, parts=parts, usage=usage, stop_reason=stop, error=error)


def find_calls(forest: Forest, anomalies: defaultdict[str, Anomalies]) -> list[ModelCall]:
    """In the order in which they began. `anomalies` is by file."""
    spans = list(forest.spans())
    for span in forest.circles():
        anomalies[span.place.file].circle("span", span.place)
    kinds: dict[Span, SpanKind] = dict.fromkeys(spans, "other")
    captures: dict[Span, Capture] = {}
    for span in spans:
        with anomalies[span.place.file].guard(span.place):
            kinds[span] = kind_of(span)
            if kinds[span] == "call":
                captures[span] = capture(span)
    wrappers: dict[Span, list[Span]] = {}
    for span, inner in captures.items():
        above = takewhile(lambda outer: kinds[outer] != "tool", forest.ancestors(span))
        wrappers[span] = [outer for outer in above if outer in captures and not _caused(captures[outer], inner)]
    wrapping = {outer for above in wrappers.values() for outer in above}
    innermost = [span for span in captures if span not in wrapping]
    held: dict[Span, list[Span]] = defaultdict(list)
    for span in innermost:
        for outer in wrappers[span]:
            held[outer].append(span)
    calls = []
    for span in innermost:
        # A wrapper of several calls has only totals, unless the others are attempts that failed.
        own = [outer for outer in wrappers[span] if _speaks_for(span, held[outer])]
        within = [outer for outer in forest.ancestors(span) if kinds[outer] in ("agent", "tool")]
        calls.append(ModelCall([captures[one] for one in (span, *own)], within))
    calls = _without_twins(calls)
    calls.sort(key=lambda call: (call.span.start, len(call.prompt.history), _usage(call), call.span.id))
    return list(_whole_responses(calls, [span for span in spans if kinds[span] == "tool"]))


def fingerprint(one: Capture) -> str | None:
    """What two instrumentations of a call agree on: the last message, and the start of the reply."""
    if not one.own_content or one.span.exported:
        return None
    said = [part for part in one.response.parts if part.kind == "tool_call"] or one.response.parts[-1:]
    return stable_id(_asked(_best(one.prompts)), *map(key_of, said[:1]), bool(one.response.error))


def _best(prompts: list[Prompt]) -> Prompt:
    """The fullest account of the history, and from the others whatever it lacks."""
    best = max(prompts, key=_fullness)
    others = [best, *prompts]
    system = next((other for other in others if other.system), best)
    tools = next((other.tools for other in others if other.tools), [])
    gaps = best.gaps | (system.gaps if not system.history else set())
    if not best.history:
        gaps = gaps.union(*(other.gaps for other in others))
    elif not tools and any("length" in other.gaps and not other.parts for other in others):
        gaps.add("length")
    return Prompt(
        best.history,
        system.system,
        tools,
        gaps,
        next((other.previous for other in others if other.previous), None),
        any(other.kept_by_server for other in others),
        next((other.output_reserve for other in others if other.output_reserve), None),
    )


def _fullness(prompt: Prompt) -> tuple[int, ...]:
    """Whole accounts tie, so that every call of a run is read from the same one."""
    kept = sum(len(part.text) for part in prompt.history) if prompt.gaps else 0
    return bool(prompt.history), not prompt.gaps, "shape" not in prompt.gaps, len(prompt.history), kept


def _asked(prompt: Prompt) -> Hashable:
    return place_of(prompt.history[-1]) if prompt.history else None


def _usage(call: ModelCall) -> tuple[int, int]:
    return call.response.usage.input_tokens or 0, call.response.usage.output_tokens or 0


def _speaks_for(span: Span, held: list[Span]) -> bool:
    return len(held) == 1 or (not span.error and all(other.error for other in held if other is not span))


def _caused(outer: Capture, inner: Capture) -> bool:
    """The inner call began after the outer one ended, or ran in a tool that the outer one asked for."""
    if outer.span.start < outer.span.end <= inner.span.start - _SKEW:
        return True
    asked, answered = ({part.tool for part in one.response.parts} for one in (outer, inner))
    prompts = _best(outer.prompts), _best(inner.prompts)
    distinct = all(prompt.history and not prompt.gaps for prompt in prompts) and not (
        {key_of(part) for part in prompts[0].history} & {key_of(part) for part in prompts[1].history}
    )
    return bool(distinct and asked - {None} and answered and not asked & answered - {None})


def _without_twins(calls: list[ModelCall]) -> list[ModelCall]:
    kept: list[ModelCall] = []
    running: dict[Hashable, list[ModelCall]] = defaultdict(list)
    for call in sorted(calls, key=lambda call: (call.span.start, -call.span.end, call.span.trace, call.span.id)):
        keys = _twin_keys(call)
        for key in keys:
            running[key] = [other for other in running[key] if other.span.end + _SKEW >= call.span.start]
        twin = next((other for key in keys for other in running[key] if _are_twins(other, call)), None)
        if twin:
            inner, outer = sorted((call, twin), key=lambda one: one.span.end - one.span.start)
            twin.within, twin.captures = outer.within or inner.within, inner.captures + outer.captures
            for stale in ("prompt", "response"):
                vars(twin).pop(stale, None)
        else:
            kept.append(call)
        for key in keys:
            running[key].append(twin or call)
    return kept


def _twin_keys(call: ModelCall) -> list[Hashable]:
    marks = [call.response.id, _asked(call.prompt), _usage(call) if all(_usage(call)) else None]
    keys: list[Hashable] = [(call.span.trace, mark) for mark in marks if mark]
    return keys + [mark for one in call.captures if (mark := fingerprint(one))]


def _are_twins(earlier: ModelCall, call: ModelCall) -> bool:
    """Calls that ran side by side can be alike too, but one instrumentation wrote them."""
    one, other = earlier.span, call.span
    tokens = [{_usage(each)[side] for each in (earlier, call)} - {0} for side in (0, 1)]
    same_id = bool(call.response.id) and call.response.id == earlier.response.id
    if len(tokens[1]) > 1 and len(tokens[0]) > 1:
        return False
    if same_id and one.start == other.start and one.end == other.end and _asked(earlier.prompt) == _asked(call.prompt):
        return True
    writers = [{(producer_of(c.span), c.span.name) for c in each.captures} for each in (earlier, call)]
    models = sorted(((each.response.model or "").rpartition("/")[2] for each in (earlier, call)), key=len)
    if writers[0] & writers[1] or not (same_id or models[0] in models[1]):
        return False
    outer, inner = sorted((one, other), key=lambda span: span.start - span.end)
    return same_id or (outer.start - _SKEW <= inner.start and inner.end <= outer.end + _SKEW and outer.end > 0)


def _whole_responses(calls: list[ModelCall], tools: list[Span]) -> Iterator[ModelCall]:
    """Joins the pieces of a response. The next one begins after a tool has run, or with words after a tool call."""
    started: dict[tuple[str, str], list[int]] = defaultdict(list)
    for tool in sorted(tools, key=lambda tool: tool.start):
        started[tool.trace, tool.parent].append(tool.start)
    latest: dict[tuple[str, str], tuple[ModelCall, int]] = {}
    for call in calls:
        if call.span.name != _PIECEWISE:
            yield call
            continue
        key, parts = (call.span.trace, call.span.parent), call.response.parts
        call.prompt = replace(call.prompt, gaps={"history"}, history=[] if call.prompt.gaps else call.prompt.history)
        opening, since = latest.get(key, (None, 0))
        if opening and bisect_left(started[key], since) == bisect_left(started[key], call.span.start):
            turned = [part.kind == "tool_call" for part in (*opening.response.parts[-1:], *parts[:1])] == [True, False]
            if not turned and _usage(call)[0] in (0, _usage(opening)[0]):
                added = [part._replace(continues=True) for part in parts]
                opening.response = replace(opening.response, parts=opening.response.parts + added)
                continue
        latest[key] = call, call.span.start
        yield call
