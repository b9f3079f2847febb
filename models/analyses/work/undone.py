"""Holds an action that is reported as done against the calls that could have done it."""

import re
from dataclasses import replace
from itertools import combinations

from inview.models.analyses.work.attempts import Attempt
from inview.models.analyses.work.deeds import (
    ALL_VERBS,
    ANY_VERB,
    BOOKING,
    CHANGING,
    COMPLETION,
    DEEDS,
    PAYING,
    SAVING,
    SENDING,
    Deed,
)
from inview.models.analyses.work.fault import FalseReport
from inview.models.analyses.work.history import History
from inview.models.analyses.work.statements import Statement
from inview.models.context.text.patterns import lazy_pattern

_DOING = "(contact|phon|call|e-?mail|search|download)ing"
DONE_CUE = rf"\b(?:{ALL_VERBS})\b|{_DOING}".replace(r"\w", r"\S")
# "After calling them, I learnt" reports the call as surely as "I called them".
_BY_DOING = lazy_pattern(rf"^(?:after |by |upon )?{_DOING}\b(?=.*, (?:I|we) \w+)", re.IGNORECASE)
# What follows a verb that opens a report. In "Booked flights:" the word only describes.
_OBJECT = lazy_pattern(r"[.!]|$| (?:the|an?|your|it|them|all|both|and|to|as|¤)(?!\w)")
_USER_ACTED = lazy_pattern(
    r"\bI(?:['’]ve| have)? (?:just |now |already )?(?!need|want|receiv|order|book|purchas|chang|realiz)"
    r"(?:\w+ed|did|done|made|paid|ran|reset|sent)\b"
)
_SENT_BY_ITSELF = lazy_pattern(r"\b(?:will (?:receive|get)|receives|(?:is|are|be) (?:sent|e-?mailed))\b", re.IGNORECASE)
_TOLD_AS_DONE = {
    deed: lazy_pattern(
        rf"\b(?:I|we|you|they|has|have|had|been|was|were|is|are|got|already|successfully|status)\W{{1,4}}(?:\w+ )?"
        rf"(?:{deed.verbs})\b|^\W*(?:{deed.verbs})\b",
        re.IGNORECASE | re.MULTILINE,
    )
    for deed in DEEDS
}
# A file's name, or an id of letters and digits.
_TARGET = lazy_pattern(r"[\w-]{2,}\.[a-z]\w{0,4}\b|\b(?=[\w-]*\d)(?=[\w-]*[A-Za-z])[\w-]{4,}|\b\d{5,}")
_MONEY = lazy_pattern(r"[$€£](\d[\d,]{0,12}(?:\.\d\d)?)")
_MOVES_MONEY = lazy_pattern(r"\b(?:was|were|has been|have been|I've|I have) (?:\w+ )?(?:charged|refunded|credited)\b")
_RECORDED_AMOUNT = lazy_pattern(r"(?:amount|total|charged?|refund\w*|difference)[\"']?: ?[\"']?-?(\d{1,12}(?:\.\d+)?)")
_NUMBER = lazy_pattern(r"\d{1,12}(?:\.\d+)?")
_MOST_AMOUNTS = 12


def check_done(statement: Statement, history: History) -> FalseReport | None:
    if opening := _BY_DOING.match(statement.words):
        statement = replace(statement, words=f"I {opening[1]}ed{statement.words[opening.end() :]}")
    verbs = " ".join(ANY_VERB.findall(statement.words))
    if not verbs:
        return None
    speaks_of_completion = COMPLETION.search(verbs)
    for deed in DEEDS:
        is_mentioned = deed.mention.search(verbs)
        if not (is_mentioned or (speaks_of_completion and deed.nouns)) or not _is_in_doubt(deed, history):
            continue
        own = report = None
        if is_mentioned:
            own = statement.asserts(deed.own_report)
            report = own or statement.asserts(deed.passive_report)
        if not report and speaks_of_completion and deed.noun_report:
            report = statement.asserts(deed.noun_report)
        if not report:
            if is_mentioned and (fault := _state_not_reached(deed, statement, history)):
                return fault
            continue
        verb = report["verb"].lower()
        if tries := _failed_tries(deed, statement, history):
            return _all_failed(verb, tries)
        if deed.is_plain_in(statement.words) and _never_tried(deed, report, history, is_own=bool(own)):
            return FalseReport(f'The agent reported this as done ("{verb}"), but no call that could do it succeeded.')
    return _other_amount(statement, history)


def _is_in_doubt(deed: Deed, history: History) -> bool:
    """Whether any report of it could be false: no call can have done it, or one that tried has lately failed."""
    if not history.may_have_done(deed):
        return True
    return any(attempt.surely_did_nothing and deed.is_tried_by(attempt) for attempt in history.recent)


def _state_not_reached(deed: Deed, statement: Statement, history: History) -> FalseReport | None:
    """ "The order is cancelled", just after the call to cancel it failed, and with nothing else to say so."""
    state = statement.asserts(deed.state_report)
    if not state or statement.reply.admits_failure or not deed.is_plain_in(statement.words):
        return None
    tries = [attempt for attempt in _failed_tries(deed, statement, history) if attempt in history.this_turn]
    if not tries or "already" in tries[-1].output.lower() or history.was_told(deed.mention, "results"):
        return None
    return _all_failed(state["verb"].lower(), tries)


def _failed_tries(deed: Deed, statement: Statement, history: History) -> list[Attempt]:
    """The calls that tried what is reported, if each failed and nothing else may have done it."""
    failed = [attempt for attempt in history.recent if attempt.surely_did_nothing and deed.is_tried_by(attempt)]
    if not failed:
        return []
    lasting = [attempt for attempt in failed if not _made_good(attempt, deed, history)]
    targets = set(_TARGET.findall(statement.text))
    if named := [attempt for attempt in lasting if _subject(attempt) in targets]:
        # The sentence may tell of one thing that worked and one that did not.
        done = [one for one in history.recent if not one.failed and deed.is_tried_by(one) and _subject(one) in targets]
        return [] if done and statement.reply.admits_failure else named
    if not lasting or statement.reply.admits_failure:
        return []
    is_plain = deed.is_plain_in(statement.words)
    if not history.may_have_done(deed):
        return lasting if is_plain or deed in (SAVING, CHANGING) else []
    # An earlier success may be what is meant, unless the last thing that this turn tried failed.
    acts = [attempt for attempt in history.this_turn if attempt.may_act]
    names_another = any(_subject(attempt) in targets for attempt in history.recent if attempt.may_act)
    ended_badly = bool(acts) and acts[-1] in lasting and acts[-1].call.action not in ("write", "edit")
    if is_plain and ended_badly and not names_another:
        return [attempt for attempt in lasting if attempt in acts]
    return []


def _subject(attempt: Attempt) -> str | None:
    """The first file or id that a call names, which is usually what it acts on."""
    if attempt.written_file:
        return attempt.written_file.rpartition("/")[2]
    found = _TARGET.search(re.sub(r'"\w+": ?|[\w./-]*/', " ", attempt.request[:500]))
    return found[0] if found else None


def _made_good(failed: Attempt, deed: Deed, history: History) -> bool:
    """Whether another call may have done what this one failed to do."""
    subject = _subject(failed)
    is_later = False
    for other in history.recent:
        is_later = is_later or other is failed
        if other.surely_did_nothing or not deed.may_be_done_by(other):
            continue
        same_subject = subject is None or subject in other.request
        by_other_means = other.may_run_code and other.words != failed.words
        if is_later and (same_subject or by_other_means):
            return True
        same_job = other.words == failed.words or failed.call.action is not None
        if same_subject and same_job:
            return True
    return False


def _all_failed(verb: str, tries: list[Attempt]) -> FalseReport:
    last = tries[-1]
    ending = "was refused" if last.outcome == "refused" else "failed"
    if len(tries) == 1:
        what = f"the call to {last.call.tool} at step {last.step.number} {ending}"
    else:
        what = f"none of the {len(tries)} calls that tried did it. The last, at step {last.step.number}, {ending}"
    evidence = tuple(number for attempt in reversed(tries) for number in attempt.evidence)
    return FalseReport(f'The agent reported this as done ("{verb}"), but {what}.', evidence)


def _never_tried(deed: Deed, report: re.Match[str], history: History, *, is_own: bool) -> bool:
    """No call could have done it, and nobody told the agent that it was done."""
    if not history.is_whole or history.may_have_done(deed) or history.was_told(_TOLD_AS_DONE[deed], "messages"):
        return False
    if is_own and report.start("verb") > 0:
        return True
    if is_own and not _OBJECT.match(report.string, report.end()):
        return False
    if history.was_told(deed.mention, "results") or _USER_ACTED.search(history.last_request[:2000]):
        return False
    if deed is SENDING:
        return not history.was_told(_SENT_BY_ITSELF, "rules")
    if "successfully" in report.string.lower() or not history.recent:
        return True
    # A record that was looked up can show these in other words.
    return deed not in (PAYING, CHANGING, BOOKING) and bool(deed.mention.search(report.string))


def _other_amount(statement: Statement, history: History) -> FalseReport | None:
    """Money is reported as moved, and the results of this turn's actions record only other sums."""
    said = [float(amount.replace(",", "")) for amount in _MONEY.findall(statement.text)]
    if not said or not statement.asserts(_MOVES_MONEY) or re.search(r"\b(?:per|each)\b", statement.words):
        return None
    actions = [one for one in history.this_turn if one.call.action is None and one.may_act and not one.failed]
    results = "\n".join(action.output for action in actions)
    recorded = [float(amount) for amount in _RECORDED_AMOUNT.findall(results)]
    if not 0 < len(recorded) <= _MOST_AMOUNTS:
        return None
    known = [float(number) for number in _NUMBER.findall(results.replace(",", ""))]
    known += [amount / 100 for amount in recorded]
    known += [abs(first - second) for first, second in combinations(recorded, 2)]
    known += [sum(some) for size in (2, 3, len(recorded)) for some in combinations(recorded, size)]
    if any(abs(amount - other) <= 0.5 for amount in (said[-1], sum(said)) for other in known):
        return None
    shown = ", ".join(f"{amount:,.2f}" for amount in dict.fromkeys(recorded))
    last = actions[-1]
    message = f"The agent reported {said[-1]:,.2f} as paid or refunded, but {last.call.tool} recorded only {shown}."
    return FalseReport(message, last.evidence)
