"""How each tool call ended, and whether it is of a kind that changes something."""

import re
from typing import Literal

from inview.models.context.conventions import ERROR_FLAG, FAILED_CALL, REFUSED_CALL
from inview.models.context.memory import carried
from inview.models.context.text.scanning import Sieve
from inview.models.context.tools.calls import ToolCall
from inview.models.context.tools.speaking import name_words
from inview.models.facts.trace import Trace

CallOutcome = Literal["succeeded", "failed", "refused", "unknown"]

_REFUSED = Sieve(REFUSED_CALL.pattern)
_CRASH = Sieve(r"(?m)^Traceback \(most recent call last\):|: command not found$")
# A calculator's 404 is no HTTP status, and a search that finds nothing has worked.
_PLAIN_ANSWER = re.compile(r"\s*(?:[0-9.]+|No (?:matches|results|files)(?: were)?(?: found\b.*|\.)?)\s*", re.IGNORECASE)
# Tools' names start or end with a verb. These only look, and any other verb may change something.
_LOOKING_VERBS = frozenset(
    """get list search find read fetch lookup look query check view show describe calculate calculator compute think
    count retrieve browse open load inspect validate verify estimate convert translate parse extract analyze analyse
    summarize summarise visit navigate scroll screenshot snapshot status info details preview resolve wait
    download crawl scrape tree stat quote""".split()  # noqa: SIM905
)
# These usually look, but one also opens a ticket and converts a file.
_TWO_WAY_VERBS = frozenset({"convert", "download", "extract", "load", "open", "query", "resolve"})
_CHANGING_VERBS = frozenset(
    """add apply approve assign book buy cancel charge close create delete deploy disable edit enable exchange forward
    grant insert invite issue merge modify move order pay place post publish purchase push put refund register remove
    rename reply reserve reset resume return revoke save schedule sell send set share submit subscribe suspend
    transfer update upload wire write""".split()  # noqa: SIM905
)


def call_outcomes(trace: Trace, calls: dict[int, ToolCall]) -> dict[int, CallOutcome]:
    """The outcome of each call, by the number of its own block."""
    return {call.block: _outcome(trace, call) for number, call in calls.items() if number == call.block}


def changes_something(call: ToolCall) -> bool:
    """Whether the tool is one that acts, as against one that looks. What a shell command does is not judged here."""
    if call.answer:
        return False
    if call.action is not None:
        return call.action in ("write", "edit")
    for word in job_words(call):
        if word in _LOOKING_VERBS:
            return False
        if word in _CHANGING_VERBS:
            return True
    return _writes_by_http(call)


def only_looks(call: ToolCall) -> bool:
    """Whether the tool is known to change nothing. Of a tool whose verb is not known, neither is said."""
    if call.action == "none":
        return "transfer" not in job_words(call)
    if _writes_by_http(call):
        return False
    if call.action is not None:
        return call.action not in ("write", "edit", "shell", "delegate")
    return not changes_something(call) and not (_LOOKING_VERBS - _TWO_WAY_VERBS).isdisjoint(job_words(call))


def _writes_by_http(call: ToolCall) -> bool:
    return str(call.arguments.get("method")).upper() in ("POST", "PUT", "PATCH", "DELETE")


def job_words(call: ToolCall) -> list[str]:
    """The words of the tool's name. For a tool that only passes a call on, those of the tool that it names."""
    inner = call.first_argument("tool_name", "toolName", "tool", "function_name")
    words = name_words(inner if isinstance(inner, str) else call.tool)
    if call.action in ("write", "edit"):
        words.append(call.action)
    return words


@carried
def _outcome(trace: Trace, call: ToolCall) -> CallOutcome:
    """The log's own flag or exit status decides. Without one, a result that is only an error message is a failure."""
    if not call.results:
        return "unknown"
    block = trace.blocks[call.results[0]]
    if _REFUSED.passes(block.text[:200]):
        return "refused"
    output = call.output
    if output.failed or (call.action is None and ERROR_FLAG.search(block.text[:200] + block.text[-200:])):
        return "failed"
    if output.exited:
        return "succeeded"
    if output.running or output.is_stand_in or (block.opaque and not block.media):
        return "unknown"
    if _PLAIN_ANSWER.fullmatch(output.body):
        return "succeeded"
    if output.is_error or FAILED_CALL.match(output.body):
        return "failed"
    if call.action == "shell" and _CRASH.passes(output.body[-3000:]):
        return "failed"
    return "succeeded"
