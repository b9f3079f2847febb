"""Results that an agent typed into a file, and that no run gave."""

import re
from bisect import bisect_left
from collections.abc import Iterator
from functools import cache

from inview.models.analyses.origins.arithmetic import WrittenNumber
from inview.models.analyses.origins.checks.faults import ValueFault
from inview.models.analyses.origins.records import leaves
from inview.models.context.reconstruction import Reconstruction
from inview.models.context.text.scanning import Sieve
from inview.models.context.tools.calls import ToolCall

_METRIC = (
    r"accuracy|acc|score|f1|precision|recall|auc|bleu|rouge|perplexity|loss|pearson|spearman|correlation|rmse|mae|mse"
    r"|latency|throughput|speedup|coverage"
)
_MEASUREMENT = re.compile(
    rf"(?<![\w-])(?P<name>(?:\w{{1,30}}[_-])?(?:{_METRIC})(?:[_@-]\w{{1,20}})?)[\\\"'*]{{0,3}} ?[:=,|] ?"
    r"(?P<figure>-?[0-9]{1,9}\.[0-9]{1,20})",
    re.IGNORECASE,
)
_MAY_MEASURE = Sieve(r"[:=,|] ?-?[0-9]+\.[0-9]")
# What is chosen, and not measured.
_CHOSEN = re.compile(r"threshold|weight|min|max|target|limit|scale|expected|goal|factor|coef", re.IGNORECASE)
_DATA_FILE = re.compile(r"\.(?:jsonl?|csv|tsv|txt|md|log|out)$")
_NOT_RESULTS = re.compile(
    r"(?:\b|_)(?:tests?|fixtures?|examples?|samples?|templates?|config|settings|docs?|readme)(?:\b|_)", re.I
)
_TYPED_BY_SHELL = re.compile(r"(?:^|&&|;)[ \t]*(?:cat|echo|printf)\b[^>]{0,4000}>>? ?[\"']?([\w./-]+)", re.MULTILINE)
_SAVES_DATA = re.compile(r"\.dumps?\(|\.to_(?:csv|json)\(|\.write\w{0,9}\(")
_NAMES_RESULTS = re.compile(r"result|metrics|scores|eval", re.IGNORECASE)
# A version, or the size or speed of a download, is the source of no result.
_DECIMAL = re.compile(r"(?<![0-9.])[0-9]{1,9}\.[0-9]{1,20}+(?!\.[0-9]|/[0-9]| ?[kKMG]i?B)")
_MOST_CHECKED = 5


def typed_results(facts: Reconstruction) -> Iterator[ValueFault]:
    """For each write of results, the first measurement in it that began as the agent's own words."""
    blocks = facts.trace.blocks

    @cache
    def decimals() -> list[tuple[float, int]]:
        """Each decimal of the trace with the first block that has it, sorted."""
        firsts: dict[float, int] = {}
        for number, block in enumerate(blocks):
            for written in _DECIMAL.findall(block.text):
                firsts.setdefault(float(written), number)
        return sorted(firsts.items())

    @cache
    def first_holder(figure: WrittenNumber) -> int | None:
        return min(_holders_of(decimals(), figure), default=None)

    @cache
    def first_measured() -> int:
        """The first block in which a tool or a person gave a decimal, or the end."""
        given = (number for number, block in enumerate(blocks) if block.kind in ("tool_result", "user_message", "file"))
        return next((number for number in given if _DECIMAL.search(blocks[number].text)), len(blocks))

    first_hidden = next(
        (number for number, block in enumerate(blocks) if block.opaque and block.role != "assistant"), None
    )
    for step in facts.steps:
        if step.call.fidelity in ("partial", "usage_only"):
            continue
        for number in facts.trace.of_kind(step.call.output, "tool_call"):
            path = _result_file(facts.tool_calls[number])
            if not path or (first_hidden is not None and first_hidden < number):
                continue
            for name, written in _measurements(facts.tool_calls[number]):
                began = first_holder(WrittenNumber.of(written.lstrip("-")))
                # What the agent worked out in its prose or its reasoning may be a mean of what it measured.
                if began is None:
                    continue
                is_guess = blocks[began].kind in ("reply", "reasoning") and began < first_measured()
                if is_guess or blocks[began].kind == "tool_call":
                    message = f"The agent typed {name} {written} into {path}, but no run had given this figure."
                    yield ValueFault(step, number, written, message, (began,))
                    break


def _measurements(call: ToolCall) -> list[tuple[str, str]]:
    """The first few names of metrics that a call writes, each with its figure."""
    found = [(name, figure) for name, figure in _MEASUREMENT.findall(_text(call)) if not _CHOSEN.search(name)]
    return [(name, figure) for name, figure in found if float(figure) not in (0, 1)][:_MOST_CHECKED]


def _text(call: ToolCall) -> str:
    return "\n".join(leaf for _, leaf in leaves(call.arguments) if isinstance(leaf, str))


def _result_file(call: ToolCall) -> str | None:
    """The file that a call writes, if it could hold results, or is a script that saves results."""
    if call.action not in ("write", "edit", "shell"):
        return None
    text = _text(call)
    if not _MAY_MEASURE.passes(text):
        return None
    path = call.first_argument("file_path", "path", "filePath", "filename")
    if call.action == "shell":
        found = _TYPED_BY_SHELL.search(text)
        path = found[1] if found else "a script"
    if not isinstance(path, str) or _NOT_RESULTS.search(path):
        return None
    if _DATA_FILE.search(path):
        return path
    return path if _SAVES_DATA.search(text) and _NAMES_RESULTS.search(text) else None


def _holders_of(ordered: list[tuple[float, int]], figure: WrittenNumber) -> Iterator[int]:
    """The blocks of the sorted numbers that give the figure, rounded or cut off, on any usual scale."""
    for scale in (1, 100, 0.01, 1000):
        place = bisect_left(ordered, ((figure.size - figure.slack) / scale, 0))
        while place < len(ordered) and ordered[place][0] * scale < figure.size + 1.9 * figure.slack:
            yield ordered[place][1]
            place += 1
