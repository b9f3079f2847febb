"""Sentences and figures that the terminal and the pages share."""

import re
from collections import Counter
from collections.abc import Callable, Container, Mapping, Sequence

from inview.models.analyses.cost.money import Bill, total_of_bills
from inview.models.analyses.pruning.needs import CutReview, Need
from inview.models.analyses.recovery.checks import ContractOutcome
from inview.models.context.budget import Budget
from inview.models.context.departures import Departure
from inview.models.context.search import TextSearch
from inview.models.context.steps import Step
from inview.models.context.text.plurals import counted
from inview.models.facts.trace import MAIN, Block, Lines, Trace
from inview.models.results.analysis import Analysis
from inview.viewer.wording.masking import mask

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
_CLAIM_GROUPS = {"supported": "supported", "secondhand": "secondhand", "unknown": "could not be decided"}
SEEN_AS = {
    None: "no",
    "delivered": "yes",
    "relayed": "only in a summary, report or task",
    "echo": "only as an echo of its own words",
    "own": "only as its own words",
}
_NEED_SIGNS = {
    "acted on": "Step {step} acted on its subject without it.",
    "said again": "The user said it again at step {step}.",
    "made up": "Step {step} made up {instead} in its place.",
    "relayed wrongly": "The summary gave {instead} in its place, and step {step} used that.",
    "described": "Step {step} described it without reading it again.",
    "read again": "Step {step} read it again.",
}
_SUBJECT_ARGUMENTS = ("file_path", "path", "url", "uri", "id", "command", "cmd", "pattern", "query", "description")
_CONTROL = re.compile(r"[\x00-\x08\x0b-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069\ud800-\udfff\ufffe\uffff]")


def visible(text: str) -> str:
    """The text without characters that steer a terminal, reorder text or break XML. Tabs and line breaks stay."""
    return _CONTROL.sub(lambda found: " " if found[0].isspace() else "\ufffd", text.replace("\r\n", "\n"))


def estimate(tokens: int | None) -> str:
    """An estimated count. The tilde tells it from a provider's figure."""
    return "unknown" if tokens is None else f"~{tokens:,}"


def figure(tokens: int | None) -> str:
    return "unknown" if tokens is None else f"{tokens:,}"


def input_size(step: Step) -> str:
    return estimate(step.estimated_tokens) if step.reported_tokens is None else figure(step.reported_tokens)


def estimate_error(step: Step) -> str:
    """How far off the estimates for this step's model were measured to be."""
    error = step.profile.error
    if error.growth is None:
        return "The error of token estimates has not been measured for this model."
    figures = f"{error.growth:.1%} for a step's growth"
    if error.request is not None:
        figures += f" and {error.request:.1%} for a whole request"
    return f"Token estimates for {step.profile.name} have a median error of {figures}."


def spans(pairs: Lines, most: int = 6) -> str:
    """Ranges of lines or steps: "1–4, 9 and 2 more"."""
    shown = [f"{first}" if first == last else f"{first}–{last}" for first, last in pairs[:most]]
    return ", ".join(shown) + (f" and {len(pairs) - most} more" if len(pairs) > most else "")


def snippet(text: str, length: int = 120) -> str:
    """The text masked, on one line, and cut to `length`."""
    flat = " ".join(mask(text)[: 4 * length].split())
    return flat if len(flat) <= length else flat[: length - 1] + "…"


def agent_names(trace: Trace) -> dict[str, str]:
    """A name for each agent, made unique by the start of its id where two share one."""
    uses = Counter(agent.name for agent in trace.agents)
    names = {}
    for agent in trace.agents:
        if agent.name and uses[agent.name] > 1:
            names[agent.id] = f"{agent.name} ({agent.id[:7]})"
        else:
            names[agent.id] = agent.name or agent.id
    return names


def block_name(analysis: Analysis, number: int, masked: Callable[[str], str] = mask) -> str:
    """What a block is, and what it is about: `Read result: src/a.py`. `masked` sees its subject before it is cut."""
    block = analysis.trace.blocks[number]
    kind = block.kind.replace("_", " ")
    subject = block.artifact
    call = analysis.tool_calls.get(number)
    if block.kind == "tool_definition":
        subject = subject or block.tool
    elif call and block.kind in ("tool_call", "tool_result"):
        kind = f"{call.tool} {kind.removeprefix('tool ')}"
        subject = subject or _subject_argument(call.arguments)
    if subject:
        subject = _short_subject(masked(subject), analysis.trace.project)
    subject = subject or masked(block.label or "")
    return f"{kind}: {snippet(subject, 100)}" if subject else kind


def _subject_argument(arguments: Mapping[str, object]) -> str | None:
    for key in _SUBJECT_ARGUMENTS:
        value = arguments.get(key)
        if isinstance(value, str):
            return value
    return None


def _short_subject(subject: str, project: str | None) -> str:
    if project:
        subject = re.sub(re.escape(project) + r"[\\/]", "", subject)
    if len(subject) > 60 and " " not in subject and "://" not in subject:
        # Long paths differ at their ends.
        return "…/" + "/".join(re.split(r"[\\/]", subject)[-2:])
    return subject


def content_note(block: Block) -> str | None:
    """A sentence to show for a block whose text the log does not have."""
    if block.media:
        size = f", {block.media.width} × {block.media.height}" if block.media.width else ""
        return f"Not text: {block.media.type}{size}."
    if block.kind == "tool_preamble":
        return "The provider adds this when a request has tools. It is in no log; its size is a fitted constant."
    return "The model got content here that the log does not show." if block.opaque else None


def trace_verdict(analysis: Analysis, agent: str | None = None) -> str:
    """The calls, the peak and the cuts of one agent, or of all."""
    steps = [step for step in analysis.steps if agent in (None, step.call.agent)]
    calls = counted(len(steps), "call")
    agents = {step.call.agent for step in steps}
    if len(agents) > 1:
        calls += f" by {len(agents)} agents"
    peak = max(steps, key=lambda step: step.input_tokens)
    size = f"{input_size(peak)} tokens"
    budget = analysis.budgets[peak.number - 1]
    if budget.window:
        window = "model's listed window" if budget.window_from == "the model's listing" else "window"
        size += f" ({peak.input_tokens / budget.window:.0%} of the {window})"
    sentences = [f"{calls}; the input peaked at {size} at step {peak.number}."]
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
    used = budget.used
    if budget.allocatable is None:
        return f"The window at step {step.number} is not known; {remedy}."
    room = f"{estimate(budget.allocatable)} allocatable tokens"
    if budget.output_reserve is None:
        room = f"at most {room}"
    if used > budget.allocatable:
        return f"Step {step.number} did not fit: it needed {estimate(used)}, and had {room}."
    return f"Step {step.number} used {estimate(used)} of {room} ({used / max(budget.allocatable, 1):.0%})."


def cost_verdict(analysis: Analysis) -> str:
    bill = total_of_bills(analysis.bills)
    price = "have no known price" if bill.dollars is None else f"cost {dollars(bill.dollars)} at list prices"
    if bill.dollars is not None:
        price += not_counting(bill.unpriced_calls, bill.partly_priced_calls, bill.unpriced_parts)
    total = sum(step.input_tokens for step in analysis.steps)
    estimated = any(step.reported_tokens is None for step in analysis.steps)
    sentence = f"The calls took {estimate(total) if estimated else figure(total)} input tokens in all and {price}"
    if analysis.savings:
        best = analysis.savings[0]
        saved = f"{best.share:.0%} of that input" if best.dollars is None else f"about {dollars(best.dollars)}"
        sentence += f"; the best change would have saved {saved}"
    return f"{sentence}."


def not_counting(unpriced_calls: int, partly_priced_calls: int, parts: Sequence[str] = ()) -> str:
    """The words to put after a price, for what it leaves out. Empty if that is nothing."""
    omitted = []
    if unpriced_calls:
        omitted.append(counted(unpriced_calls, "call"))
    if partly_priced_calls:
        named = f" ({', '.join(parts)})" if parts else ""
        omitted.append(f"parts of {counted(partly_priced_calls, 'call')}{named}")
    return f", not counting {' and '.join(omitted)} with no known price" if omitted else ""


def call_price(bill: Bill) -> str:
    omitted = f", not counting {', '.join(bill.unpriced)}" if bill.unpriced else ""
    return dollars(bill.dollars) + omitted


def dollars(amount: float | None) -> str:
    if amount is None:
        return "unknown"
    return f"${amount:,.2f}" if amount >= 0.1 else f"${amount:,.4f}"


def cut_size(cut: Departure) -> str:
    return cut.kind if cut.tokens is None else f"{cut.kind}, {estimate(cut.tokens)} tokens"


def need_sign(need: Need) -> str:
    """What shows that something was needed after its cut."""
    return _NEED_SIGNS[need.sign].format(step=need.step, instead=snippet(need.instead or ""))


def cut_review_verdict(review: CutReview) -> str:
    """What a cut dropped that was needed later, and then counts that add up to all that it removed."""
    if review.needs:
        needed = f"This cut dropped {counted(len(review.needs), 'thing')} that a later step needed."
    else:
        needed = "No later step shows a need of what this cut dropped."
    counts = {"still mentioned": review.kept, "no longer mentioned": review.lost, "cannot be told": review.untold}
    total = sum(map(len, counts.values()))
    if not total:
        return needed
    shares = ", ".join(f"{len(items):,} {name}" for name, items in counts.items() if items)
    why = ", since the summary cannot be read" if review.untold else ""
    return f"{needed} Of its instructions and files, {total:,} in all: {shares}{why}."


def findings_verdict(
    analysis: Analysis, agent: str | None = None, dismissed: Container[str] = (), known: Container[str] = ()
) -> str:
    """The open findings by severity. `dismissed` and `known` (to the baseline) hold ids to count apart."""
    counts = Counter[str]()
    for finding in analysis.findings:
        if agent not in (None, finding.agent):
            continue
        if finding.id in dismissed:
            counts["dismissed"] += 1
        elif finding.id in known:
            counts["in the baseline"] += 1
        else:
            counts[finding.severity] += 1
    still_open = ", ".join(counted(counts[name], name) for name in ("error", "warning", "note") if counts[name])
    set_aside = ", ".join(f"{counts[name]:,} {name}" for name in ("dismissed", "in the baseline") if counts[name])
    if not counts:
        return "No findings."
    sentence = f"Findings: {still_open}" if still_open else "No open findings"
    return f"{sentence} ({set_aside})." if set_aside else f"{sentence}."


def claims_verdict(analysis: Analysis, agent: str | None = None) -> str:
    verdicts = [claim.verdict for claim in analysis.judgements if agent in (None, claim.step.call.agent)]
    if not verdicts:
        return "No reply makes a claim about an artifact."
    counts = Counter(_CLAIM_GROUPS.get(verdict, "at fault") for verdict in verdicts)
    groups = [name for name in (*_CLAIM_GROUPS.values(), "at fault") if counts[name]]
    return f"{counted(len(verdicts), 'claim')} examined: {', '.join(f'{counts[name]:,} {name}' for name in groups)}."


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
    if any(sighting.resident for sighting in found.sightings):
        return _resident_verdict(found)
    doubt = found.blind_spot
    if found.matches:
        verdict = "In the log, but in no call's recorded input."
    elif found.near_miss:
        verdict = "Not as typed."
    elif doubt:
        verdict = "Not in any recorded input or output."
    else:
        verdict = "No: the text was in no call's input."
    if found.near_miss:
        verdict += f" The log has a text that differs only in {found.near_miss.differs_in}."
    return f"{verdict} It could still have been sent unrecorded: {doubt}." if doubt else verdict


def _resident_verdict(found: TextSearch) -> str:
    sightings = found.sightings
    resident = [sighting for sighting in sightings if sighting.resident]
    delivered = [sighting for sighting in resident if sighting.delivered]
    held = delivered or resident
    calls = (
        f"the input of {len(held):,} of {counted(len(sightings), 'call')}, "
        f"first at step {held[0].step.number} and last at step {held[-1].step.number}"
    )
    if delivered:
        sentences = [f"Yes: the text was in {calls}."]
    elif any(sighting.words == "relayed" for sighting in resident):
        sentences = [f"Only as a summary, report or task gave it: the text was in {calls}."]
    else:
        sentences = [f"Only as the agent's own words, or an echo of them: the text was in {calls}."]
    if doubtful := sum(bool(sighting.doubt) for sighting in held):
        sentences.append(f"At {doubtful:,} of them that is not certain.")
    if len(resident) > len(held):
        sentences.append(f"In {len(resident) - len(held):,} more it stood only in a model's words or their echo.")
    readers = {sighting.step.call.agent for sighting in resident}
    if MAIN not in readers and any(sighting.step.call.agent == MAIN for sighting in sightings):
        sentences.append(f"Only {counted(len(readers), 'subagent')} had it, not the main agent.")
    if not delivered:
        before = TextSearch([], [one for one in sightings if one.step.number < resident[0].step.number])
        unsure = f", though it could have come unrecorded: {before.blind_spot}" if before.blind_spot else ""
        sentences.append(f"Nothing in the log delivered it{unsure}.")
    return " ".join(sentences)
