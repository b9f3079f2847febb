"""Prints a transcript, one step of it, or one block."""

from collections.abc import Iterable, Iterator, Mapping

from rich.text import Text

from inview.models.context.steps import Step
from inview.models.context.text.plurals import counted
from inview.models.facts import runs
from inview.models.facts.taxonomy import Source, Tier
from inview.models.results.transcript.calls import diff_of
from inview.models.results.transcript.entries import Entry
from inview.models.results.transcript.reading import RunTranscript
from inview.models.rules.registry import RULES
from inview.viewer.cli.terminal import plain, say
from inview.viewer.wording import phrases
from inview.viewer.wording import transcript as words
from inview.viewer.wording.glossary import label_of
from inview.viewer.wording.masking import mask, masked_title
from inview.viewer.wording.phrases import estimate, snippet
from inview.viewer.wording.provenance import origin_sentence

_MOST_LINES = 12
_MOST_LINES_OF_A_STEP = 60
_LONGEST_LINE = 2000
_MOST_BLOCKS = 20
_TITLE_STYLES = {"request": "bold green", "cut": "bold magenta", "failure": "bold red"}
_SEVERITY_STYLES = {"error": "red", "warning": "yellow", "note": "blue"}
_DIFF_STYLES = {"+": "green", "-": "red"}


def print_transcript(transcript: RunTranscript, step: Step | None, block: int | None) -> None:
    lines = [plain(masked_title(transcript.analysis.trace), "bold")]
    if block is not None:
        lines += _block(transcript, block, step)
    elif step:
        lines += _view(transcript, step)
        lines += _entries(transcript, transcript.entries_of(step), in_detail=True)
    else:
        lines.append(plain(phrases.trace_verdict(transcript.analysis)))
        lines += _entries(transcript, transcript.entries, in_detail=False)
    say(Text("\n").join(lines))


def _entries(transcript: RunTranscript, entries: list[Entry], *, in_detail: bool) -> Iterator[Text]:
    step = None
    for entry in entries:
        margin = ""
        around = entry.inside
        while around and not in_detail:
            margin += "│ "
            around = around.inside
        number = ""
        if entry.step is not step and entry.kind != "agent":
            step = entry.step
            number = str(step.number)
            yield Text(f"{'':6}{margin}".rstrip(), "dim")
        for line in _entry(transcript, entry, in_detail):
            yield Text.assemble((f"{number:>4}  {margin}", "dim"), line)
            number = ""


def _entry(transcript: RunTranscript, entry: Entry, in_detail: bool) -> Iterator[Text]:
    trace = transcript.analysis.trace
    most_lines = _MOST_LINES_OF_A_STEP if in_detail else _MOST_LINES
    head = plain(words.title(trace, entry), _TITLE_STYLES.get(entry.kind, "bold"))
    if outcome := transcript.outcome(entry):
        head = Text.assemble(f"{words.OUTCOME_SIGNS[outcome]} ", head)
    is_open = entry.kind in ("request", "reply") or entry.is_answer or (in_detail and entry.kind == "summary")
    gist = words.gist(trace, entry)
    if not is_open:
        head = Text.assemble(head, "  ", plain(snippet(gist, _LONGEST_LINE if in_detail else 140), "not bold"))
    yield Text.assemble(head, _id(transcript, entry.blocks[0]) if entry.blocks else "")
    if is_open:
        yield from _lines(gist, most_lines)
    if entry.call:
        yield from _lines(mask(diff_of(words.masked_call(trace, entry.call))), most_lines, _DIFF_STYLES)
        yield from _results(transcript, entry, in_detail)
    for need in transcript.needs_after(entry.cut) if entry.cut else ():
        yield plain(f"  Needed later: {snippet(need.text)} ({phrases.need_sign(need)})")
    for finding in transcript.findings_on(entry):
        title = f"  ! {finding.severity}: {RULES[finding.rule].title} ({finding.rule})"
        yield plain(title, _SEVERITY_STYLES[finding.severity])
        if finding.quote:
            yield plain(f"    “{snippet(finding.quote, 300)}”")
        yield plain(f"    {finding.message}")
    for origin in transcript.origins_in(entry) if in_detail else ():
        if origin.origin != "copied" and origin.value.kind not in ("code", "identifier"):
            yield plain(f"  ? {snippet(origin.value.text)}: {origin_sentence(transcript.analysis, origin)}")


def _results(transcript: RunTranscript, entry: Entry, in_detail: bool) -> Iterator[Text]:
    trace = transcript.analysis.trace
    results = [number for number in entry.blocks if trace.blocks[number].kind != "tool_call"]
    for place, number in enumerate(results):
        block = trace.blocks[number]
        if in_detail:
            yield Text.assemble("  ⇒", _id(transcript, number))
            yield from _lines(mask(block.text or phrases.content_note(block) or ""), _MOST_LINES_OF_A_STEP)
        else:
            text = words.result_gist(trace, entry) if place == 0 else block.text
            yield Text.assemble(plain(f"  ⇒ {snippet(text)}", "dim"), _id(transcript, number))


def _id(transcript: RunTranscript, number: int) -> Text:
    """A block's id, for --block, and whether the model never got it."""
    unsent = "" if transcript.was_sent(number) else f" {words.PRESENCES['unsent']}"
    return plain(f"  [{transcript.analysis.trace.blocks[number].id}]{unsent}", "dim")


def _lines(masked_text: str, most: int, styles: Mapping[str, str] | None = None) -> Iterator[Text]:
    lines = phrases.visible(masked_text).splitlines()
    for line in lines[:most]:
        shown = line if len(line) <= _LONGEST_LINE else f"{line[:_LONGEST_LINE]}…"
        yield Text(f"  {shown}", (styles or {}).get(line[:1], ""))
    if len(lines) > most:
        yield Text(f"  … {counted(len(lines) - most, 'more line')}", "dim")


def _view(transcript: RunTranscript, step: Step) -> Iterator[Text]:
    analysis = transcript.analysis
    agent = phrases.agent_names(analysis.trace)[step.call.agent]
    about = f"{agent}, {step.call.model or 'unknown model'}"
    yield plain(f"Step {step.number} of {len(analysis.steps)} ({about}) held {phrases.input_size(step)} tokens.")
    yield plain(phrases.budget_verdict(step, analysis.budgets[step.number - 1], "inview analyze takes --window"))
    yield plain(f"By source: {_shares(step.by_source, step)}")
    yield plain(f"By tier: {_shares(step.by_tier, step)}")
    yield plain(phrases.estimate_error(step), "dim")
    view = transcript.view(step)
    yield from _blocks(transcript, "Came in", runs.members(step.entered))
    yield from _blocks(transcript, "Gone by now", runs.members(view.blocks["left"]))
    yield from _blocks(transcript, "May be gone", runs.members(view.blocks["unknown"]))


def _shares(tokens: Mapping[Source, int] | Mapping[Tier, int], step: Step) -> str:
    shares = [f"{label_of(name)} {estimate(count)}" for name, count in tokens.items()]
    if step.unrecorded_tokens:
        shares.append(f"unrecorded {step.unrecorded_tokens:+,}")
    return "; ".join(shares) or "the log has none of this input"


def _blocks(transcript: RunTranscript, title: str, members: Iterable[int]) -> Iterator[Text]:
    analysis = transcript.analysis
    numbers = list(members)
    if not numbers:
        return
    yield Text()
    yield Text(
        f"{title}: {counted(len(numbers), 'block')}, {estimate(sum(map(analysis.size, numbers)))} tokens", "bold"
    )
    for number in transcript.foremost(numbers, _MOST_BLOCKS):
        name = words.block_line(analysis, number)
        yield Text.assemble(plain(f"{estimate(analysis.size(number)):>9}  {name}"), _id(transcript, number))
    if len(numbers) > _MOST_BLOCKS:
        yield Text(f"{'':11}and {len(numbers) - _MOST_BLOCKS:,} smaller ones", "dim")


def _block(transcript: RunTranscript, number: int, step: Step | None) -> Iterator[Text]:
    analysis = transcript.analysis
    block = analysis.trace.blocks[number]
    label = analysis.labels[number]
    yield Text.assemble(plain(phrases.block_name(analysis, number)), _id(transcript, number))
    yield plain(f"Source: {label_of(label.source)}. Tier: {label_of(label.tier)}.")
    for agent, name in phrases.agent_names(analysis.trace).items():
        if stays := analysis.residency.stays(agent, number):
            yield plain(f"In the input of {name} at steps {phrases.spans(tuple(stays))}.")
    if step:
        yield Text(f"At step {step.number}: {words.PRESENCES[transcript.view(step).presence(number)]}.")
    if block.file:
        yield plain(f"Line {block.line} of {block.file}." if block.line else f"From {block.file}.")
    yield Text()
    yield Text(phrases.visible(mask(block.text or phrases.content_note(block) or "")))
