"""A replay in words and figures, for the terminal, the page and the report alike."""

from collections.abc import Iterator, Sequence

from inview.models.analyses.replay.rates import Rate, differ
from inview.models.analyses.replay.records import Expectation, Replay, Reply, SearchOutcome, Trial, Variant
from inview.models.context.text.plurals import counted
from inview.models.results.analysis import Analysis
from inview.viewer.report.display_table import DisplayTable
from inview.viewer.report.document import Excerpt, Heading, Inline, Line, Paragraph, Part
from inview.viewer.wording import phrases
from inview.viewer.wording.redaction import Redactor

_QUOTE_LENGTH = 600
_REPLY_LENGTH = 200
_MOST_NAMED = 4
_CHANGES = {
    "as it was": "As it was",
    "without": "Without ",
    "put back": "Put back: ",
    "summary": "A summary in place of ",
    "pointer with a cue": "A pointer with a cue in place of ",
    "bare pointer": "A bare pointer in place of ",
}


def replays_section(replays: Sequence[Replay], analysis: Analysis, redactor: Redactor) -> Iterator[Part]:
    if replays:
        yield Heading(2, ["Replays"], "replays")
    for replay in replays:
        yield from replay_parts(replay, analysis, redactor)


def replay_parts(replay: Replay, analysis: Analysis, redactor: Redactor) -> list[Part]:
    plan = replay.plan
    step = analysis.trace.step_numbers.get(plan.invocation)
    title = f"Replay of step {step}" if step else "Replay of a call that is gone"
    if plan.approximations:
        title += " (approximate)"
    parts: list[Part] = [Heading(3, [title])]
    if not replay.finished:
        parts.append(Paragraph(["It has not finished. Run the same command to go on from here."]))
    if plan.expectation:
        parts.append(Paragraph(_counting(plan.expectation, redactor)))
    if replay.search:
        parts += _search(replay, replay.search, analysis, redactor)
    parts += _comparison(replay, analysis, redactor)
    if plan.approximations:
        parts.append(Paragraph([f"Approximate: {'; '.join(plan.approximations)}."], "dim"))
    parts.append(Paragraph(_byline(replay, redactor), "dim"))
    return parts


def replay_lines(replay: Replay, analysis: Analysis, redactor: Redactor) -> list[str]:
    """The same as plain lines, for a place too narrow for a table. The first is the title."""
    lines = []
    for part in replay_parts(replay, analysis, redactor):
        match part:
            case Heading() | Paragraph():
                lines.append(plain_text(part.line))
            case Excerpt():
                lines.append(f"“{part.text}”")
            case DisplayTable():
                for name, *cells in part.rows:
                    titled = zip(part.columns[1:], cells, strict=True)
                    lines.append(f"{name}: " + " · ".join(f"{column.title.lower()}: {cell}" for column, cell in titled))
    return lines


def plain_text(line: Line) -> str:
    return "".join(map(str, line))


def variant_line(variant: Variant, analysis: Analysis, redactor: Redactor) -> Line:
    return [_CHANGES[variant.condition], *_block_names(variant.blocks, analysis, redactor)]


def _counting(expectation: Expectation, redactor: Redactor) -> Line:
    text = redactor.text(expectation.text, 200) or "a stated text"
    if expectation.tool is None:
        return ["Counted: replies that hold ", text, "."]
    line: list[Inline] = ["Counted: replies that call ", redactor.name(expectation.tool, "tool")]
    if expectation.text:
        line += [" with ", text]
    return [*line, "."]


def _comparison(replay: Replay, analysis: Analysis, redactor: Redactor) -> Iterator[Part]:
    """The control and the variants that the user asked for."""
    expectation = replay.plan.expectation
    trials = [trial for trial in replay.trials if trial.purpose in ("control", "variant")]
    for number, trial in enumerate(trials[1:], 1):
        yield Paragraph([f"Variant {number}. ", *variant_line(trial.variant, analysis, redactor), "."])
    names = ["As it was", *(f"Variant {number}" for number in range(1, len(trials)))]
    if expectation is None:
        rows = [
            [name, _reply_text(reply, redactor)]
            for name, trial in zip(names, trials, strict=False)
            for reply in trial.replies
        ]
        yield DisplayTable(["Input", "Reply"], rows)
        return
    rows = []
    for name, trial in zip(names, trials, strict=False):
        rate = expectation.rate(trial.replies)
        example = _reply_text(_usual_reply(trial, expectation), redactor)
        verdict = "the control" if trial.purpose == "control" else _verdict(rate, expectation.rate(trials[0].replies))
        rows.append([name, f"{rate.hits} of {rate.samples}", _interval(rate), verdict, example])
    yield DisplayTable(["Input", ">Appeared", ">95% interval", "Beside the control", "A usual reply"], rows)
    if cut_off := [reply for reply in replay.replies if reply.cut_off and not expectation.met_by(reply)]:
        limit = f"the limit of {counted(replay.plan.max_tokens, 'token')}"
        yield Paragraph([f"Of the replies counted as lacking it, {len(cut_off)} stopped at {limit}."])


def _verdict(rate: Rate, control: Rate) -> str:
    if not differ(rate, control):
        return "these samples cannot tell them apart"
    return "more often" if rate.exceeds(control) else "less often"


def _search(replay: Replay, search: SearchOutcome, analysis: Analysis, redactor: Redactor) -> Iterator[Part]:
    trace = analysis.trace
    for cause in search.causes:
        effect = "held back by" if cause.without.exceeds(cause.control) else "caused by"
        removal = "it" if len(cause.blocks) == 1 else "all of them"
        yield Paragraph(
            [
                f"It is {effect} ",
                *_block_names(cause.blocks, analysis, redactor),
                f". On fresh samples it appeared in {_rate(cause.control)} as it was, ",
                f"and in {_rate(cause.without)} without {removal}.",
            ]
        )
        for number in trace.numbers_of(cause.blocks):
            if redactor.shows_text:
                yield Excerpt(_quotation(trace.blocks[number].text, replay.plan.expectation, redactor))
    if not search.causes:
        searched = counted(len(replay.plan.candidates), "block")
        yield Paragraph([f"No block is blamed: of the {searched} searched, these samples show none to matter."])
        yield Paragraph(["A weak effect needs more samples. The latest request is never removed."], "dim")
    if search.unconfirmed:
        yield Paragraph([f"{counted(search.unconfirmed, 'suspect')} did not hold on fresh samples."])
    if search.out_of_calls:
        yield Paragraph([f"The search stopped at its limit of {replay.plan.max_calls} calls, before it was done."])
    if search.narrowed_to:
        yield Paragraph(["Suspected, and not proved: ", *_block_names(search.narrowed_to, analysis, redactor), "."])


def _quotation(text: str, expectation: Expectation | None, redactor: Redactor) -> str:
    """A block's start or, if it is long and holds the expected text, the part around that."""
    found = text.find(expectation.text) if expectation and expectation.text else 0
    start = max(0, min(found - _QUOTE_LENGTH // 2, len(text) - _QUOTE_LENGTH))
    stop = start + _QUOTE_LENGTH
    before = "…" if start else ""
    after = "…" if stop < len(text) else ""
    return before + redactor.part(text, start, stop) + after


def _block_names(ids: Sequence[str], analysis: Analysis, redactor: Redactor) -> list[Inline]:
    line: list[Inline] = []
    for block_id in ids[:_MOST_NAMED]:
        if line:
            line.append(", ")
        line += ["block ", redactor.name(block_id, "number")]
        for number in analysis.trace.numbers_of([block_id]):
            name = redactor.text(phrases.block_name(analysis, number, redactor.text))
            line += [" (", name or analysis.trace.blocks[number].kind.replace("_", " "), ")"]
    if len(ids) > _MOST_NAMED:
        line.append(f" and {len(ids) - _MOST_NAMED} more")
    return line


def _usual_reply(trial: Trial, expectation: Expectation) -> Reply:
    """The first reply on the side of the majority."""
    hits = [reply for reply in trial.replies if expectation.met_by(reply)]
    misses = [reply for reply in trial.replies if not expectation.met_by(reply)]
    return max(hits, misses, key=len)[0]


def _reply_text(reply: Reply, redactor: Redactor) -> Inline:
    calls = [f"{call.name}({call.arguments})" for call in reply.calls]
    return redactor.text(" ".join([*calls, reply.text]), _REPLY_LENGTH)


def _rate(rate: Rate) -> str:
    return f"{rate.hits} of {rate.samples} ({_interval(rate)})"


def _interval(rate: Rate) -> str:
    low, high = rate.interval
    return f"{low:.0%} to {high:.0%}"


def _byline(replay: Replay, redactor: Redactor) -> Line:
    plan = replay.plan
    line: list[Inline] = [f"{counted(len(replay.replies), 'call')} to ", redactor.name(plan.model, "model")]
    line += [" at ", redactor.name(plan.endpoint, "endpoint"), f" on {replay.started_at:%Y-%m-%d}"]
    prices = [reply.dollars for reply in replay.replies if reply.dollars is not None]
    if prices and len(prices) == len(replay.replies):
        line.append(f", for {phrases.dollars(sum(prices))} at list prices")
    temperature = "the endpoint's default" if plan.temperature is None else f"{plan.temperature:g}"
    return [*line, f". Temperature: {temperature}."]
