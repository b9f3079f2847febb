"""Finds each model call once. A call can have wrappers above it, and a twin from a second instrumentation."""

from bisect import bisect_left
from collections import defaultdict
from collections.abc import Hashable, Iterator
from dataclasses import dataclass, field, replace
from functools import cached_property
from itertools import takewhile

from inview.ingest.assembly.builder import key_of
from inview.ingest.assembly.requests.lineage import last_position_key
from inview.ingest.assembly.telemetry.conventions import (
    SpanAccount,
    SpanKind,
    account_of,
    first_stated,
    fullest,
    head_of,
    kind_of,
    producer_of,
    session_of,
)
from inview.ingest.assembly.telemetry.payloads import Prompt
from inview.ingest.assembly.telemetry.spans import SpanForest, TelemetrySpan
from inview.ingest.decoders.responses import Response
from inview.ingest.decoders.usage import filled_from
from inview.ingest.files.anomalies import Anomalies
from inview.models.facts.ids import stable_id
from inview.models.facts.trace import Usage

# Two instrumentations read the clock apart, and some round it to milliseconds.
_SKEW = 5_000_000
# LangSmith's wrapper of the Claude Agent SDK writes a span for each content block of a response.
_PIECEWISE = "claude.assistant.turn"


@dataclass(eq=False)
class ModelCall:
    """One call to a model, put together from all the spans that recorded it."""

    accounts: list[SpanAccount]
    """The innermost first."""
    within: list[TelemetrySpan] = field(default_factory=list)
    """The spans of the agents and tools that it ran in, the nearest first."""

    @property
    def span(self) -> TelemetrySpan:
        return self.accounts[0].span

    @property
    def agent_span(self) -> TelemetrySpan | None:
        """The span of the agent that made it, unless a tool lies between them."""
        if self.within and kind_of(self.within[0]) == "agent":
            return self.within[0]
        return None

    @property
    def home(self) -> SpanAccount:
        """The innermost account that is in the run's own trace. A twin can be alone in another."""
        trace = self.accounts[-1].span.trace
        return next(account for account in self.accounts if account.span.trace == trace)

    @property
    def id(self) -> str:
        """An id from the innermost span alone. It comes from content where it can, so a wrapper gives the same."""
        return fingerprint(self.accounts[0]) or self.span.id

    @property
    def session(self) -> str | None:
        """The session's id, if it comes with the messages. One that came later would move the call to another trace."""
        return session_of(self.home.span) if self.home.own_content or self.home.span.exported else None

    @cached_property
    def prompt(self) -> Prompt:
        inherited = head_of(self.agent_span) if self.agent_span else []
        return _combined([prompt for account in self.accounts for prompt in account.prompts] + inherited)

    @cached_property
    def response(self) -> Response:
        responses = [account.response for account in self.accounts]
        usage = Usage()
        for response in responses:
            if usage.input_tokens in (None, response.usage.input_tokens):
                usage = filled_from(usage, response.usage)
        parts = fullest(responses).parts
        error = responses[0].error
        # A wrapper also fails when the application cannot use a sound reply.
        if not (error or parts or usage.input_tokens):
            error = responses[-1].error
        return Response(
            id=first_stated(response.id for response in responses),
            model=first_stated(response.model for response in responses),
            parts=parts,
            usage=usage,
            stop_reason=first_stated(response.stop_reason for response in responses),
            error=error,
            edits=first_stated(response.edits for response in responses) or [],
            reasoning_context=first_stated(response.reasoning_context for response in responses),
        )

    def absorb(self, twin: "ModelCall") -> None:
        """Takes in a second instrumentation's record of this call."""
        inner, outer = sorted((twin, self), key=lambda call: call.span.end - call.span.start)
        self.within = outer.within or inner.within
        self.accounts = inner.accounts + outer.accounts
        for cached in ("prompt", "response"):
            vars(self).pop(cached, None)


def find_calls(forest: SpanForest, anomalies: defaultdict[str, Anomalies]) -> list[ModelCall]:
    """The model calls, in the order in which they began. `anomalies` is by file."""
    spans = list(forest.spans())
    for span in forest.circles():
        anomalies[span.place.file].circle("span", span.place)
    kinds: dict[TelemetrySpan, SpanKind] = dict.fromkeys(spans, "other")
    accounts: dict[TelemetrySpan, SpanAccount] = {}
    for span in spans:
        with anomalies[span.place.file].guard(span.place):
            kinds[span] = kind_of(span)
            if kinds[span] == "call":
                if span.bad_time:
                    anomalies[span.place.file].note("unreadable time", span.place)
                accounts[span] = account_of(span)
    calls = _without_twins(_innermost_calls(forest, kinds, accounts))
    calls.sort(key=lambda call: (call.span.start, len(call.prompt.history), _tokens(call), call.span.id))
    return list(_whole_responses(calls, [span for span in spans if kinds[span] == "tool"]))


def fingerprint(account: SpanAccount) -> str | None:
    """A hash of what two instrumentations of a call agree on: the last message, and one part of the reply."""
    if not account.own_content or account.span.exported:
        return None
    reply = account.response.parts
    tool_calls = [part for part in reply if part.kind == "tool_call"]
    chosen = tool_calls[:1] or reply[-1:]
    last_sent = last_position_key(_combined(account.prompts).history)
    return stable_id(last_sent, *map(key_of, chosen), bool(account.response.error))


def _innermost_calls(
    forest: SpanForest, kinds: dict[TelemetrySpan, SpanKind], accounts: dict[TelemetrySpan, SpanAccount]
) -> list[ModelCall]:
    """A call for each span that wraps no other call, with the accounts of the wrappers around it."""
    wrappers: dict[TelemetrySpan, list[TelemetrySpan]] = {}
    for span, account in accounts.items():
        above = takewhile(lambda outer: kinds[outer] != "tool", forest.ancestors(span))
        wrappers[span] = [outer for outer in above if outer in accounts and not _caused(accounts[outer], account)]
    all_wrappers = {outer for above in wrappers.values() for outer in above}
    innermost = [span for span in accounts if span not in all_wrappers]
    wrapped_by: dict[TelemetrySpan, list[TelemetrySpan]] = defaultdict(list)
    for span in innermost:
        for outer in wrappers[span]:
            wrapped_by[outer].append(span)
    calls = []
    for span in innermost:
        outer_accounts = [accounts[outer] for outer in wrappers[span] if _is_sole_call(span, wrapped_by[outer])]
        within = [outer for outer in forest.ancestors(span) if kinds[outer] in ("agent", "tool")]
        calls.append(ModelCall([accounts[span], *outer_accounts], within))
    return calls


def _combined(prompts: list[Prompt]) -> Prompt:
    """The prompt with the fullest history, and from the others whatever it lacks."""
    best = max(prompts, key=_fullness)
    ranked = [best, *prompts]
    with_system = next((prompt for prompt in ranked if prompt.system), best)
    tools = first_stated(prompt.tools for prompt in ranked) or []
    gaps = set(best.gaps)
    if not with_system.history:
        gaps |= with_system.gaps
    if not best.history:
        gaps.update(*(prompt.gaps for prompt in ranked))
    elif not tools and any("length" in prompt.gaps and not prompt.parts for prompt in ranked):
        gaps.add("length")
    return Prompt(
        history=best.history,
        system=with_system.system,
        tools=tools,
        gaps=gaps,
        previous=first_stated(prompt.previous for prompt in ranked),
        kept_by_server=any(prompt.kept_by_server for prompt in ranked),
        output_reserve=first_stated(prompt.output_reserve for prompt in ranked),
        request=first_stated(prompt.request for prompt in ranked) or {},
    )


def _fullness(prompt: Prompt) -> tuple[int, ...]:
    """A sort key. Whole prompts tie, so that every call of a run is read from the same one."""
    kept = sum(len(part.text) for part in prompt.history) if prompt.gaps else 0
    return bool(prompt.history), not prompt.gaps, "shape" not in prompt.gaps, len(prompt.history), kept


def _last_sent(call: ModelCall) -> Hashable:
    return last_position_key(call.prompt.history)


def _tokens(call: ModelCall) -> tuple[int, int]:
    """Input and output tokens, with 0 for unknown."""
    return call.response.usage.input_tokens or 0, call.response.usage.output_tokens or 0


def _is_sole_call(span: TelemetrySpan, wrapped: list[TelemetrySpan]) -> bool:
    """Whether a wrapper holds just this call, apart from attempts that failed. One of several calls has only totals."""
    if len(wrapped) == 1:
        return True
    return not span.error and all(other.error for other in wrapped if other is not span)


def _caused(outer: SpanAccount, inner: SpanAccount) -> bool:
    """Whether the inner call began after the outer one ended, or ran in a tool that the outer one asked for."""
    if outer.span.start < outer.span.end <= inner.span.start - _SKEW:
        return True
    outer_tools = {part.tool for part in outer.response.parts} - {None}
    inner_tools = {part.tool for part in inner.response.parts}
    if not outer_tools or not inner.response.parts or outer_tools & inner_tools:
        return False
    outer_prompt = _combined(outer.prompts)
    inner_prompt = _combined(inner.prompts)
    if any(prompt.gaps or not prompt.history for prompt in (outer_prompt, inner_prompt)):
        return False
    return set(map(key_of, outer_prompt.history)).isdisjoint(map(key_of, inner_prompt.history))


def _without_twins(calls: list[ModelCall]) -> list[ModelCall]:
    kept: list[ModelCall] = []
    running: dict[Hashable, list[ModelCall]] = defaultdict(list)
    for call in sorted(calls, key=lambda call: (call.span.start, -call.span.end, call.span.trace, call.span.id)):
        keys = _twin_keys(call)
        for key in keys:
            running[key] = [other for other in running[key] if other.span.end + _SKEW >= call.span.start]
        twin = next((other for key in keys for other in running[key] if _are_twins(other, call)), None)
        if twin:
            twin.absorb(call)
        else:
            kept.append(call)
        for key in keys:
            running[key].append(twin or call)
    return kept


def _twin_keys(call: ModelCall) -> list[Hashable]:
    """Marks of which a twin shares at least one. Only a fingerprint holds across traces."""
    marks = [call.response.id, _last_sent(call)]
    if all(_tokens(call)):
        marks.append(_tokens(call))
    keys: list[Hashable] = [(call.span.trace, mark) for mark in marks if mark]
    return keys + [mark for mark in map(fingerprint, call.accounts) if mark]


def _are_twins(earlier: ModelCall, call: ModelCall) -> bool:
    """Whether these are two records of one call."""
    token_pairs = zip(_tokens(earlier), _tokens(call), strict=True)
    if all(one and other and one != other for one, other in token_pairs):
        return False
    same_id = bool(call.response.id) and call.response.id == earlier.response.id
    same_times = earlier.span.start == call.span.start and earlier.span.end == call.span.end
    if same_id and same_times and _last_sent(earlier) == _last_sent(call):
        return True
    # Calls that ran side by side can be alike too, but one instrumentation wrote them.
    if _writers(earlier) & _writers(call):
        return False
    if same_id:
        return True
    shorter_name, longer_name = sorted((_model_name(earlier), _model_name(call)), key=len)
    outer, inner = sorted((earlier.span, call.span), key=lambda span: span.start - span.end)
    nested = outer.end > 0 and outer.start - _SKEW <= inner.start and inner.end <= outer.end + _SKEW
    return nested and shorter_name in longer_name


def _writers(call: ModelCall) -> set[tuple[str, str]]:
    return {(producer_of(account.span), account.span.name) for account in call.accounts}


def _model_name(call: ModelCall) -> str:
    return (call.response.model or "").rpartition("/")[2]


def _whole_responses(calls: list[ModelCall], tools: list[TelemetrySpan]) -> Iterator[ModelCall]:
    """Joins the pieces of a response. The next one begins after a tool has run, or with words after a tool call."""
    tool_starts: dict[tuple[str, str], list[int]] = defaultdict(list)
    for tool in sorted(tools, key=lambda tool: tool.start):
        tool_starts[tool.trace, tool.parent].append(tool.start)
    first_pieces: dict[tuple[str, str], ModelCall] = {}
    for call in calls:
        if call.span.name != _PIECEWISE:
            yield call
            continue
        call.prompt = replace(call.prompt, gaps={"history"}, history=[] if call.prompt.gaps else call.prompt.history)
        parent = (call.span.trace, call.span.parent)
        opening = first_pieces.get(parent)
        if opening and _is_next_piece(call, opening, tool_starts[parent]):
            added = [part._replace(continues=True) for part in call.response.parts]
            opening.response = replace(opening.response, parts=opening.response.parts + added)
        else:
            first_pieces[parent] = call
            yield call


def _is_next_piece(call: ModelCall, opening: ModelCall, tool_starts: list[int]) -> bool:
    if bisect_left(tool_starts, opening.span.start) != bisect_left(tool_starts, call.span.start):
        return False
    so_far = opening.response.parts
    piece = call.response.parts
    if so_far and piece and so_far[-1].kind == "tool_call" and piece[0].kind != "tool_call":
        return False
    input_tokens = call.response.usage.input_tokens
    return not input_tokens or input_tokens == opening.response.usage.input_tokens
