"""The same call, made again and again with nothing changed."""

import json
import re
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass
from functools import lru_cache

from inview.models.analyses.progress.moves import Move
from inview.models.context.reconstruction import Reconstruction
from inview.models.context.text.scanning import Sieve
from inview.models.context.tools.calls import ToolCall
from inview.models.context.tools.outcomes import changes_something
from inview.models.context.tools.speaking import name_words
from inview.models.facts import runs
from inview.models.rules.findings import Finding

_LEAST_TIMES = 3
# What a model tells the reader about a call, which changes nothing in what the call does.
_REMARKS = ("description", "summary", "thought", "justification", "explanation", "security_risk")
_VOLATILE = re.compile(
    r"\b(?:in|took) \d+(?:\.\d+)? ?m?s\b|\b\d\d:\d\d:\d\d[.\d]*|\b0x[0-9a-f]{6,}|(?i:request.?id|pid)\W{1,4}[\w-]+"
)
_MAY_BE_VOLATILE = Sieve(_VOLATILE.pattern)
_SORTED_JSON = json.JSONEncoder(sort_keys=True)


@dataclass(slots=True)
class _Series:
    """The repeats of one call so far, and the agent's count of upsets as it stood after the last."""

    moves: list[Move]
    upsets: int = 0


def repeat_findings(facts: Reconstruction, moves: list[Move]) -> Iterator[Finding]:
    """One finding for an agent, at its first loop, which counts the calls of all its loops."""
    signatures = [_signature(facts, move.call) for move in moves]
    # Most runs make no call so often, and then no results need be compared.
    counts = Counter(signature for move, signature in zip(moves, signatures, strict=True) if not move.only_waits)
    if max(counts.values(), default=0) < _LEAST_TIMES:
        return
    all_series = _series(facts, moves, signatures)
    loops = [series for series in all_series if len({move.step for move in series}) >= _LEAST_TIMES]
    if not loops:
        return
    first = loops[0]
    call = first[0].call
    steps = ", ".join(str(move.step.number) for move in first[:6])
    if len(first) > 6:
        steps += f" and {len(first) - 6} more"
    message = f"The same call to {call.tool} was made {len(first)} times with nothing changed, at steps {steps}."
    if all(move.outcome == "failed" for move in first):
        message += " It failed each time."
    if len(loops) > 1:
        message += f" Other calls that were repeated so: {len(loops) - 1}."
    yield Finding.at(
        first[0].step,
        "run.repeated",
        message,
        quote=facts.trace.blocks[call.block].text,
        evidence=(*first[0].evidence, *(move.call.block for loop in loops for move in loop if move is not first[0])),
        count=sum(map(len, loops)),
    )


def _series(facts: Reconstruction, moves: list[Move], signatures: list[str]) -> list[list[Move]]:
    """The agent's calls, with each repeat in the list of the call that it repeats."""
    found: list[list[Move]] = []
    latest: dict[str, _Series] = {}
    # Whatever may have changed a result: an edit, another command, or a word from the user.
    upsets = 0
    previous_step = None
    for move, signature in zip(moves, signatures, strict=True):
        if _user_spoke(facts, move, previous_step):
            upsets += 1
        previous_step = move.step.number
        asks_user = move.call.action == "none" and not {"user", "question"}.isdisjoint(name_words(move.call.tool))
        if move.only_waits or asks_user:
            upsets += 1
            continue
        if move.call.action == "none":
            continue
        series = latest.get(signature)
        last = series.moves[-1] if series else None
        if not series or not _repeats(facts, move, series, upsets):
            series = latest[signature] = _Series([])
            found.append(series.moves)
        series.moves.append(move)
        acted = move.outcome == "succeeded" and changes_something(move.call)
        if acted or (move.may_change_results and not (last and _are_alike(move, last))):
            upsets += 1
        series.upsets = upsets
    return found


def _signature(facts: Reconstruction, call: ToolCall) -> str:
    """What two calls share if they are the same call."""
    if facts.trace.blocks[call.block].kind == "reply" and call.action is None:
        arguments = {"written out": facts.trace.blocks[call.block].text}
    else:
        arguments = {key: value for key, value in call.arguments.items() if key not in _REMARKS}
    return _SORTED_JSON.encode([call.tool, arguments])


def _are_alike(move: Move, other: Move) -> bool:
    body, other_body = move.call.output.body, other.call.output.body
    return body == other_body or _steady(body) == _steady(other_body)


@lru_cache(maxsize=16)
def _steady(output: str) -> str:
    """A tool's output without what differs at every run."""
    return _VOLATILE.sub("", output) if _MAY_BE_VOLATILE.passes(output) else output


def _user_spoke(facts: Reconstruction, move: Move, previous_step: int | None) -> bool:
    """Whether a request came in since the step of the agent's last tool call."""
    step = move.step
    while step.previous and previous_step is not None and step.number > previous_step:
        if facts.trace.of_kind(step.entered, "user_message"):
            return True
        step = step.previous
    return False


def _repeats(facts: Reconstruction, move: Move, series: _Series, upsets: int) -> bool:
    last = series.moves[-1]
    if not (move.call.results and last.call.results):
        return False
    same_result = _are_alike(move, last)
    if same_result and move.outcome == last.outcome == "failed":
        # A command that fails alike after an edit is a fair test of that edit.
        return move.call.action != "shell" or series.upsets == upsets
    # To read again what was cut is a cost of pruning, and no loop.
    if series.upsets != upsets or not runs.holds(move.step.call.input, last.call.results[0]):
        return False
    # The web answers the same question in other words each time.
    return same_result or facts.labels[move.call.results[0]].source == "retrieved_data"
