"""Answers that judge one trace: its summary, its findings, whether a text was seen, and where a value came from."""

from inview.ingest.store.notes import Note, dismissed
from inview.models.context.search import Match, seen
from inview.models.context.text.plurals import counted
from inview.models.facts import runs
from inview.models.facts.errors import InviewError
from inview.models.results.account import Account, AccountPart, account_of
from inview.models.results.provenance import provenance_of
from inview.models.results.summary import main_calls, request_of
from inview.viewer.mcp import citing
from inview.viewer.mcp.opening import OpenTrace
from inview.viewer.mcp.replies import Mistake, identifier, page, quoted, reply
from inview.viewer.wording import phrases
from inview.viewer.wording.provenance import provenance_verdict

_MOST_LISTED = 5
_NEAR_STEPS = 6
_WHOSE = {"delivered": "", "own": "its own words: ", "relayed": "relayed by a model: ", "echo": "an echo: "}


def summary(opened: OpenTrace, notes: dict[str, Note], notes_warning: str) -> str:
    analysis = opened.analysis
    trace = analysis.trace
    set_aside = dismissed(notes)
    account = account_of(analysis, set_aside)
    lines = [f"Trace {identifier(trace.id)} {quoted(opened.redactor.title())}, format {quoted(trace.format, 40)}"]
    if trace.outcome:
        lines.append(f"Outcome: {quoted(trace.outcome)}")
    if trace.reward is not None:
        lines.append(f"Reward: {trace.reward:g}")
    lines += [notes_warning, *_account_lines(opened, account)]
    lines += [phrases.trace_verdict(analysis), f"Cost: {quoted(phrases.cost_verdict(analysis), 400)}"]
    standing = [finding for finding in analysis.findings if finding.id not in set_aside]
    if standing:
        lines.append(f"{counted(len(standing), 'open finding')}; list_findings has the evidence.")
        lines += [f"- {citing.finding_headline(finding)}" for finding in standing[:_MOST_LISTED]]
    lines += _failures(opened)
    for name, number in (("request", request_of(trace)), ("last reply", _last_reply(opened))):
        if number is not None:
            lines += [f"The {name}, {citing.place(opened, number)}:", citing.excerpt(opened, number, 500)]
    lines += [f"Warning from reading the log: {quoted(warning)}" for warning in trace.warnings[:_MOST_LISTED]]
    if account.parts:
        lines.append(f"Next: read_steps with step={_step_to_read(opened, account.parts[0])}.")
    else:
        lines.append("Next: read_steps. No rule judges whether the task was done as asked.")
    return reply(*lines)


def findings(opened: OpenTrace, notes: dict[str, Note], notes_warning: str, rule: str, start: int) -> str:
    analysis = opened.analysis
    set_aside = dismissed(notes)
    fitting = [finding for finding in analysis.findings if finding.rule.startswith(rule)]
    fitting.sort(key=lambda finding: finding.id in set_aside)
    heading = f"{len(fitting):,} of {counted(len(analysis.findings), 'finding')}, the most severe first."
    return reply(
        heading,
        notes_warning,
        _not_checked(account_of(analysis, set_aside)),
        page(fitting, lambda finding: citing.finding_lines(opened, finding, notes.get(finding.id)), start),
    )


def search(opened: OpenTrace, text: str, ignore_case: bool, start: int) -> str:
    found = seen(opened.analysis, text, ignore_case=ignore_case)

    def line(match: Match) -> str:
        return _WHOSE[match.words] + citing.match_line(opened, match.block, match.start, match.end)

    miss = found.near_miss
    return reply(
        phrases.seen_verdict(found),
        f"Nearly: {citing.match_line(opened, miss.block, miss.start, miss.end)}" if miss else None,
        page(found.matches, line, start),
    )


def origin(opened: OpenTrace, text: str, step: int | None) -> str:
    if not any(character.isalnum() for character in text):
        raise Mistake("the text has no letter or digit to look for", "Call search for punctuation.")
    try:
        found = provenance_of(opened.analysis, text, step)
    except InviewError as error:
        raise Mistake(error, "Leave out step to ask at the first that wrote it.") from None
    lines = [quoted(provenance_verdict(opened.analysis, found), 800)]
    roles = {"Written in": found.origin.block, "Held by": found.origin.holder, "Began in": found.origin.began}
    lines += [f"{role} {citing.named(opened, number)}" for role, number in roles.items() if number is not None]
    if others := [number for number in found.in_log if number not in roles.values()]:
        lines.append(f"Also in {citing.places(opened, others)}")
    return reply(*lines)


def _account_lines(opened: OpenTrace, account: Account) -> list[str]:
    lines = ["What went wrong first, and what followed:" if account.parts else account.what_was_checked]
    for part in account.parts[: 2 * _MOST_LISTED]:
        subject = f" {quoted(opened.redactor.within(part.subject, part.blocks))}" if part.subject else ""
        evidence = f": {citing.places(opened, part.blocks[:3])}" if part.blocks else ""
        lines.append(f"- {part.clause}{subject}{evidence}")
    if account.first:
        lines.append(f"  {quoted(account.first.message, 600)}")
    return [*lines, _not_checked(account)]


def _step_to_read(opened: OpenTrace, part: AccountPart) -> int:
    """Where to start reading: at the part's evidence if that is shortly before it, and else one step before it."""
    first = part.steps[0]
    steps = opened.analysis.first_step_by_block
    cited = (steps[number].number for number in part.blocks if number in steps)
    near = [step for step in cited if step >= first - _NEAR_STEPS]
    return max(1, min([first - 1, *near]))


def _not_checked(account: Account) -> str:
    return f"Not checked: {quoted('; '.join(account.not_checked), 500)}" if account.not_checked else ""


def _failures(opened: OpenTrace) -> list[str]:
    analysis = opened.analysis
    lines = []
    if step := next((step for step in analysis.steps if step.call.error), None):
        lines.append(f"The first model call to fail was step {step.number}: {quoted(step.call.error or '')}")
    if failed := sorted(number for number, outcome in analysis.outcomes.items() if outcome in ("failed", "refused")):
        lines.append(f"Tool calls that failed or were refused: {citing.places(opened, failed)}")
    return lines


def _last_reply(opened: OpenTrace) -> int | None:
    trace = opened.analysis.trace
    for call in reversed(main_calls(trace)):
        for number in reversed(list(runs.members(call.output))):
            if trace.blocks[number].kind == "reply" and trace.blocks[number].text.strip():
                return number
    return None
