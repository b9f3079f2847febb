"""Says where a value came from."""

from inview.models.analyses.origins.tracing import ValueOrigin
from inview.models.facts import runs
from inview.models.results.analysis import Analysis
from inview.models.results.provenance import Provenance
from inview.viewer.wording.phrases import block_name


def provenance_verdict(analysis: Analysis, found: Provenance) -> str:
    origin = found.origin
    number = origin.step.number
    if origin.block is not None:
        return f"Step {number} wrote it. {origin_sentence(analysis, origin)}"
    opening = f"Step {number} did not write it." if found.uses else "No response has it."
    if not found.in_log and origin.origin != "derived":
        unsure = f" {origin_sentence(analysis, origin)}" if origin.origin == "unknown" else ""
        return f"It is nowhere in the log, in any usual spelling.{unsure}"
    return f"{opening} {origin_sentence(analysis, origin)}"


def origin_sentence(analysis: Analysis, origin: ValueOrigin) -> str:
    """The origin by its name, and then the block that holds the value and the one where it began."""
    the_input = f"the input of step {origin.step.number}"
    if origin.origin == "derived":
        return f"Derived: nothing in {the_input} holds it, and it equals {origin.working}."
    if origin.origin == "new":
        return f"New: nothing in {the_input} holds it.{_beginning(analysis, origin)}"
    if origin.holder is None:
        return f"Unknown: the log lacks part of {the_input}, which could hold it.{_beginning(analysis, origin)}"
    holder = _place(analysis, origin.holder)
    if origin.origin == "copied":
        label = analysis.labels[origin.holder]
        return f"Copied: {the_input} holds it in {holder}, of source {label.source} and tier {label.tier}."
    if origin.origin == "unknown":
        return f"Unknown: {the_input} has {holder}, which cannot be read.{_beginning(analysis, origin)}"
    return f"Relayed: {the_input} has it only in a model's words or their echo, {holder}.{_beginning(analysis, origin)}"


def _beginning(analysis: Analysis, origin: ValueOrigin) -> str:
    if origin.began is None:
        return ""
    step = analysis.first_step_by_block[origin.began]
    if origin.made_up:
        return f" Step {step.number} first wrote it, and no input had held it."
    if origin.working:
        return f" Step {step.number} first wrote it, and it equals {origin.working}."
    gone = "" if runs.holds(origin.step.call.input, origin.began) else ", which this input lacks"
    return f" It began in {_place(analysis, origin.began)}{gone}."


def _place(analysis: Analysis, number: int) -> str:
    return f"“{block_name(analysis, number)}” from step {analysis.first_step_by_block[number].number}"
