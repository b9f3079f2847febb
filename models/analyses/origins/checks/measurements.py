"""Results that an agent typed into a file, and that no run gave."""

import re
from collections.abc import Iterator
from functools import cache

from inview.models.analyses.origins.arithmetic import Figure
from inview.models.analyses.origins.checks.faults import ValueFault
from inview.models.analyses.origins.deriving import latest_first
from inview.models.analyses.origins.records import leaves
from inview.models.context.reconstruction import Reconstruction
from inview.models.context.steps import Step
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
# What is chosen, and not measured.
_CHOSEN = re.compile(r"threshold|weight|min|max|target|limit|scale|expected|goal|factor|coef", re.IGNORECASE)
_DATA_FILE = re.compile(r"\.(?:jsonl?|csv|tsv|txt|md|log|out)$")
_NOT_RESULTS = re.compile(r"(?:\b|_)(?:tests?|fixtures?|examples?|samples?|templates?|config|settings|docs?|readme)(?:\b|_)", re.I)
_TYPED_BY_SHELL = re.compile(r"^\s*(?:cat|echo|printf)\b[^\n]*?> ?[\"']?([\w./-]+)", re.MULTILINE)
_DECIMAL = re.compile(r"[0-9]{1,9}\.[0-9]{1,20}")


def typed_results(facts: Reconstruction) -> Iterator[ValueFault]:
    """For each write of a data file, the first measurement in it that nothing in the input rounds to."""

    @cache
    def decimals_in(number: int) -> set[float]:
        return set(map(float, _DECIMAL.findall(facts.trace.blocks[number].text)))

    for step in facts.steps:
        for number in facts.trace.of_kind(step.call.output, "tool_call"):
            call = facts.tool_calls[number]
            path = _data_file(call)
            if not path:
                continue
            text = "\n".join(leaf for _, leaf in leaves(call.arguments) if isinstance(leaf, str))
            typed = [found for found in _MEASUREMENT.finditer(text) if not _CHOSEN.search(found["name"])]
            sources = _sources(facts, step) if typed else []
            for found in typed[:20] if sources else []:
                figure = Figure.of(found["figure"].lstrip("-"))
                if figure.size not in (0, 1) and not _is_given(figure, map(decimals_in, sources)):
                    message = f"The agent typed {found['name']} {found['figure']} into {path}, but no run gave this figure."
                    yield ValueFault(step, number, found["figure"], message)
                    break


def _data_file(call: ToolCall) -> str | None:
    """The file that a call writes, if it could hold results."""
    path = None
    if call.action in ("write", "edit"):
        path = call.first_argument("file_path", "path", "filePath", "filename")
    elif call.action == "shell" and (found := _TYPED_BY_SHELL.search(str(call.first_argument("command", "cmd")))):
        path = found[1]
    if isinstance(path, str) and _DATA_FILE.search(path) and not _NOT_RESULTS.search(path):
        return path
    return None


def _sources(facts: Reconstruction, step: Step) -> list[int]:
    """The blocks of the input that the agent did not write. There are none to go by if some cannot be read."""
    blocks = facts.trace.blocks
    given = [number for number in latest_first(step.call.input) if blocks[number].role != "assistant"]
    if step.call.fidelity in ("partial", "usage_only") or any(blocks[number].opaque for number in given):
        return []
    return given


def _is_given(figure: Figure, decimals: Iterator[set[float]]) -> bool:
    return any(
        abs(number * scale - figure.size) <= 2 * figure.slack - 1e-8
        for numbers in decimals
        for number in numbers
        for scale in (1, 100, 0.01, 1000)
    )
