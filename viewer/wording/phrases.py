"""Sentences and figures that the terminal and the pages share."""

import re
from collections.abc import Callable, Container

from inview.models.analyses.recovery.checks import ContractOutcome
from inview.models.context.budget import Budget
from inview.models.context.departures import Departure
from inview.models.context.search import TextSearch
from inview.models.context.steps import Step
from inview.models.facts.trace import MAIN, Block, Lines, Trace
from inview.models.results.analysis import Analysis

OUTCOMES = {
    "added": "added",
    "replaced": "updated",
    "unchanged": "already stored",
    "reanalysed": "analysed again with the new policy",
    "kept": "not loaded: the stored trace with this id has calls or blocks that this copy lacks",
}
ENDPOINTS = {None: "nothing", "found": "found", "bytes_match": "bytes match", "admitted": "admitted"}
SHRINK_CLASSES = {
    "debug": "1 Debug previews",
    "refetchable": "2 Refetchable data",
    "unused_summary": "3 Unused summaries",
    "indirect": "4 Indirect dependencies",
    "history": "5 History",
    "working_memory": "6 Working memory",
    "protected": "7 Protected",
}
BASES = {
    "declared": "the log says so",
    "diff": "the input differs from its parent's",
    "usage": "only the provider's total fell",
}
_CONTROL = re.compile(r"[\x00-\x08\x0b-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069\ud800-\udfff\ufffe\uffff]")


def visible(text: str) -> str:
    """Tabs and line breaks stay. Whatever else could steer a terminal, reorder text or break XML becomes a mark."""
    return _CONTROL.sub(lambda found: " " if found[0].isspace() else "\ufffd", text.replace("\r\n", "\n"))


def counted(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'' if number == 1 else 's'}"


def estimate(tokens: int | None) -> str:
    """Estimates carry a tilde, to tell them from a provider's figures."""
    return "unknown" if tokens is None else f"~{tokens:,}"


def figure(tokens: int | None) -> str:
    return "unknown" if tokens is None else f"{tokens:,}"


def input_size(step: Step) -> str:
    return estimate(step.estimated_tokens) if step.reported_tokens is None else figure(step.reported_tokens)


def spans(pairs: Lines, most: int = 6) -> str:
    shown = [f"{first}" if first == last else f"{first}–{last}" for first, last in pairs[:most]]
    return ", ".join(shown) + (f" and {len(pairs) - most} more" if len(pairs) > most else "")


def snippet(text: str, length: int = 120) -> str:
    flat = " ".join(text[: 4 * length].split())
    return flat if len(flat) <= length else flat[: length - 1] + "…"


def agent_names(trace: Trace) -> dict[str, str]:
    """A name for each agent, made unique by the start of its id where two share one."""
    names = [agent.name for agent in trace.agents]
    return {
        agent.id: agent.id if not agent.name else agent.name + f" ({agent.id[:7]})" * (names.count(agent.name) > 1)
        for agent in trace.agents
    }


def block_name(analysis: Analysis, number: int, masked: Callable[[str], str] = str) -> str:
    """What a block is, and what it is about: `Read result: src/a.py`. `masked` sees its subject before it is cut."""
    block, call = analysis.trace.blocks[number], analysis.tool_calls.get(number)
    kind = block.kind.replace("_", " ")
    if call and block.kind in ("tool_call", "tool_result"):
        kind = f"{call.tool} {kind.removeprefix('tool ')}"
    subject = block.artifact or (block.tool if block.kind == "tool_definition" else None)
    if call and block.kind in ("tool_call", "tool_result") and not subject:
        keys = ("file_path", "path", "url", "uri", "id", "command", "cmd", "pattern", "query", "description")
        subject = next((value for key in keys if isinstance(value := call.arguments.get(key), str)), None)
    subject = subject and masked(subject)
    if subject and (project := analysis.trace.project):
        subject = re.sub(re.escape(project) + r"[\\/]", "", subject)
    if subject and len(subject) > 60 and " " not in subject and "://" not in subject:
        # Long paths differ at their ends.
        subject = "…/" + "/".join(re.split(r"[\\/]", subject)[-2:])
    subject = subject or masked(block.label or "")
    return f"{kind}: {snippet(subject, 100)}" if subject else kind


def content_note(block: Block) -> str | None:
    """Stands in for text that the log does not have."""
    if block.media:
        size = f", {block.media.width} × {block.media.height}" if block.media.width else ""
        return f"Not text: {block.media.type}{size}."
    if block.kind == "tool_preamble":
        return "The provider adds this when a request has tools. It is in no log; its size is a fitted constant."
    return "The model got content here that the log does not show." if block.opaque else None


def trace_verdict(analysis: Analysis, agent: str | None = None) -> str:
    """Of one agent, or of all."""
    steps = [step for step in analysis.steps if agent in (None, step.call.agent)]
    peak, agents = max(steps, key=lambda step: step.input_tokens), len({step.call.agent for step in steps})
    budget = analysis.budgets[peak.number - 1]
    listed = "model's listed " * (budget.window_from == "the model's listing")
    share = f" ({peak.input_tokens / budget.window:.0%} of the {listed}window)" if budget.window else ""
    sentences = [
        f"{counted(len(steps), 'call')}{f' by {agents} agents' * (agents > 1)}; "
        f"the input peaked at {input_size(peak)} tokens{share} at step {peak.number}."
    ]
    sentences.append(cuts_verdict(analysis, agent))
    if failed := sum(bool(step.call.error) for step in steps):
        sentences.append(f"{counted(failed, 'call')} failed.")
    return " ".join(sentences)


def cuts_verdict(analysis: Analysis, agent: str | None = None) -> str:
    cuts = [cut for cut in analysis.cuts if agent in (None, cut.agent)]
    if not cuts:
        return "The log shows no cut."
    largest = max(cuts, key=lambda cut: cut.tokens or 0)
    most = "" if len(cuts) == 1 else f" {len(cuts)} times, most"
    return f"Content left the window{most} at step {largest.step} ({cut_size(largest)})."


def budget_verdict(step: Step, budget: Budget, remedy: str = "set it below") -> str:
    used = step.input_tokens - budget.fixed
    if budget.allocatable is None:
        return f"Step {step.number} held {input_size(step)} tokens, and its window is not known; {remedy}."
    room = f"{'at most ' * (budget.output_reserve is None)}{estimate(budget.allocatable)} allocatable tokens"
    if used > budget.allocatable:
        return f"Step {step.number} did not fit: it needed {estimate(used)}, and had {room}."
    return f"Step {step.number} used {estimate(used)} of {room} ({used / max(budget.allocatable, 1):.0%})."


def cost_verdict(analysis: Analysis) -> str:
    prices = [bill.dollars for bill in analysis.bills if bill.dollars is not None]
    unpriced = len(analysis.bills) - len(prices)
    price = f"cost {dollars(sum(prices))} at list prices" if prices else "have no known price"
    price += f", not counting {counted(unpriced, 'call')} with no known price" * bool(prices and unpriced)
    total = sum(step.input_tokens for step in analysis.steps)
    about = "~" * any(step.reported_tokens is None for step in analysis.steps)
    best = (
        f"; the best change would have saved {analysis.savings[0].share:.0%} of that input" if analysis.savings else ""
    )
    return f"The calls took {about}{total:,} input tokens in all and {price}{best}."


def dollars(amount: float | None) -> str:
    return "unknown" if amount is None else f"${amount:,.{2 if amount >= 0.1 else 4}f}"


def cut_size(cut: Departure) -> str:
    return cut.kind if cut.tokens is None else f"{cut.kind}, {estimate(cut.tokens)} tokens"


def findings_verdict(
    analysis: Analysis, agent: str | None = None, dismissed: Container[str] = (), known: Container[str] = ()
) -> str:
    """`dismissed` and `known`, which is the baseline's, hold the ids of findings to count apart."""
    kinds = [
        "dismissed" if finding.id in dismissed else "in the baseline" if finding.id in known else finding.severity
        for finding in analysis.findings
        if agent in (None, finding.agent)
    ]
    counts = [counted(kinds.count(name), name) for name in ("error", "warning", "note") if name in kinds]
    aside = ", ".join(f"{kinds.count(name):,} {name}" for name in ("dismissed", "in the baseline") if name in kinds)
    told = f"Findings: {', '.join(counts)}" if counts else "No open findings" if aside else "No findings"
    return f"{told} ({aside})." if aside else f"{told}."


def claims_verdict(analysis: Analysis, agent: str | None = None) -> str:
    verdicts = [j.verdict for j in analysis.judgements if agent in (None, j.step.call.agent)]
    if not verdicts:
        return "No reply makes a claim about an artifact."
    return (
        f"{counted(len(verdicts), 'claim')} examined: {verdicts.count('supported'):,} supported, "
        f"{verdicts.count('unknown'):,} could not be decided."
    )


def recovery_verdict(outcomes: list[ContractOutcome]) -> str:
    if not outcomes:
        return "Nothing in this trace was externalised."
    failed = sum(bool(outcome.faults) for outcome in outcomes)
    untested = sum(not outcome.faults and not outcome.endpoint for outcome in outcomes)
    return (
        f"{counted(len(outcomes), 'contract')}: {failed} failed, {len(outcomes) - failed - untested} held, "
        f"{untested} not tested."
    )


def seen_verdict(found: TextSearch) -> str:
    sightings = found.sightings
    resident = [sighting for sighting in sightings if sighting.resident]
    if resident:
        doubtful = sum(bool(sighting.doubt) for sighting in resident)
        unsure = f" At {doubtful:,} of them that is not certain." if doubtful else ""
        readers = {sighting.step.call.agent for sighting in resident}
        if MAIN not in readers and any(sighting.step.call.agent == MAIN for sighting in sightings):
            unsure += f" Only {counted(len(readers), 'subagent')} had it, not the main agent."
        return (
            f"Yes: the text was in the input of {len(resident):,} of {counted(len(sightings), 'call')}, "
            f"first at step {resident[0].step.number} and last at step {resident[-1].step.number}.{unsure}"
        )
    doubt = next((sighting.doubt for sighting in sightings if sighting.doubt), None)
    if found.matches:
        start = "In the log, but in no call's recorded input."
    else:
        start = "Not in any recorded input or output." if doubt else "No: the text was in no call's input."
    return f"{start} It could still have been sent unrecorded: {doubt}." if doubt else start
