"""What stands beside the transcript: one call's input, and one value's origin."""

import re
from collections.abc import Mapping

from inview.models.analyses.origins.tracing import ValueOrigin
from inview.models.context.steps import Step
from inview.models.facts import runs
from inview.models.facts.taxonomy import Source, Tier
from inview.models.results.transcript.reading import RunTranscript
from inview.viewer.web.screens.transcript.rows import Json, block_link, block_list, shown
from inview.viewer.web.state.selection import Selection
from inview.viewer.web.widgets.replays import replay_sections
from inview.viewer.wording import palette, phrases
from inview.viewer.wording.glossary import label_of
from inview.viewer.wording.masking import mask_around
from inview.viewer.wording.provenance import origin_sentence

_CHARACTERS_AROUND = 110
_LINKS = {"step": "Every block of this input", "budget": "Budget", "pruning": "Pruning"}


def step_panel(selection: Selection, transcript: RunTranscript, step: Step) -> Json:
    analysis = transcript.analysis
    call = step.call
    budget = analysis.budgets[step.number - 1]
    view = transcript.view(step)
    about = [call.model or "Unknown model"]
    if len(analysis.trace.agents) > 1:
        about.insert(0, phrases.agent_names(analysis.trace)[call.agent])
    if call.time:
        about.append(f"{call.time:%Y-%m-%d %H:%M:%S} UTC")
    figures = {
        "Read from cache": phrases.figure(call.usage.cache_read_tokens),
        "Output": phrases.figure(call.usage.output_tokens),
        "List price": phrases.call_price(analysis.bills[step.number - 1]),
    }
    return {
        "step": step.number,
        "id": call.id,
        "about": shown(" · ".join(about)),
        "input": phrases.input_size(step),
        "window": budget.window,
        "share": step.input_tokens / budget.window if budget.window else None,
        "budget": phrases.budget_verdict(step, budget, "set it under Budget"),
        "warnings": _warnings(transcript, step),
        "sources": _shares(step.by_source, palette.SOURCES),
        "tiers": _shares(step.by_tier, palette.TIERS),
        "unrecorded": step.unrecorded_tokens,
        "accuracy": phrases.estimate_error(step),
        "figures": {name: shown(value) for name, value in figures.items() if value != "unknown"},
        "parent": step.parent.number if step.parent else None,
        "entered": block_list(transcript, list(runs.members(step.entered)), 5),
        "left": block_list(transcript, list(runs.members(step.left)), 5),
        "gone": block_list(transcript, list(runs.members(view.blocks["left"])), 5),
        "presence": view.blocks,
        "links": {text: selection.url(page, step) for page, text in _LINKS.items()},
        "results": replay_sections(selection, step),
    }


def _warnings(transcript: RunTranscript, step: Step) -> list[str]:
    warnings = []
    if step.call.error:
        warnings.append(f"The call failed: {phrases.visible(phrases.snippet(step.call.error, 300))}")
    if step.call.fidelity == "partial":
        warnings.append("The log lacks part of this call's history.")
    if step.call.fidelity == "usage_only":
        warnings.append("The log has this call's usage and not its input.")
    if fall := transcript.analysis.unexplained_fall(step):
        warnings.append(f"The provider's total fell at step {fall} with no marker, so earlier content may be gone.")
    return warnings


def _shares(tokens: Mapping[Source, int] | Mapping[Tier, int], colours: Mapping[str, str]) -> list[Json]:
    return [{"name": label_of(name), "tokens": count, "colour": colours[name]} for name, count in tokens.items()]


def origin_card(transcript: RunTranscript, origin: ValueOrigin) -> Json:
    places = {"Held by": origin.holder, "First in": origin.began}
    if origin.began == origin.holder:
        del places["First in"]
    sentence = origin_sentence(transcript.analysis, origin)
    if origin.origin == "copied":
        # The card itself names the block, its source and its tier.
        sentence = f"Copied from the input of step {origin.step.number}."
    return {
        "sentence": shown(sentence),
        "places": [
            _origin_place(transcript, number, origin.value.text) | {"role": role}
            for role, number in places.items()
            if number is not None
        ],
    }


def _origin_place(transcript: RunTranscript, number: int, value: str) -> Json:
    label = transcript.analysis.labels[number]
    text = transcript.analysis.trace.blocks[number].text
    place = block_link(transcript, number) | {"label": f"{label_of(label.source)} · {label_of(label.tier)}"}
    if found := _find_spelling(value, text):
        before, marked, after = mask_around(text[: found.start()], found[0], text[found.end() :])
        if len(before) > _CHARACTERS_AROUND:
            before = "…" + before[-_CHARACTERS_AROUND:]
        if len(after) > _CHARACTERS_AROUND:
            after = after[:_CHARACTERS_AROUND] + "…"
        place["excerpt"] = [phrases.visible(piece) for piece in (before, marked, after)]
    return place


def _find_spelling(value: str, text: str) -> re.Match[str] | None:
    """Where a text has a value as written, or else has its letters and digits with other signs between them."""
    loosely = r"[\W_]{0,3}".join(re.findall(r"[^\W_]", value)[:200])
    for pattern in (rf"(?<!\w){re.escape(value)}(?!\w)", re.escape(value), loosely):
        if pattern and (found := re.search(pattern, text, re.IGNORECASE)):
            return found
    return None
