"""The findings about work that is reported as done or as checked."""

from collections import defaultdict

from inview.models.analyses.work.fault import FalseReport
from inview.models.analyses.work.grounds import (
    COMPARED_CUE,
    FINISHED_CUE,
    LOOKED_UP_CUE,
    check_compared,
    check_finished,
    check_looked_up,
    check_presupposed,
)
from inview.models.analyses.work.history import History
from inview.models.analyses.work.measures import MEASURES_CUE, check_measures
from inview.models.analyses.work.statements import statements
from inview.models.analyses.work.undone import DONE_CUE, check_done
from inview.models.analyses.work.unverified import VERIFIED_CUE, check_verified
from inview.models.context.memory import carried
from inview.models.context.reconstruction import Reconstruction
from inview.models.context.text.scanning import Sieve
from inview.models.facts import runs
from inview.models.rules.findings import Finding

# Each check with its rule and its cue: the words, one of which a sentence must hold for the check to find anything.
_CHECKS = (
    ("work.undone", check_done, DONE_CUE),
    ("work.undone", check_presupposed, "downloaded"),
    ("work.undone", check_finished, FINISHED_CUE),
    ("work.unverified", check_verified, VERIFIED_CUE),
    ("work.unverified", check_measures, MEASURES_CUE),
    ("work.unverified", check_looked_up, LOOKED_UP_CUE),
    ("work.unverified", check_compared, COMPARED_CUE),
)
_SIEVES = {cue: Sieve(f"(?i){cue}") for _, _, cue in _CHECKS}
_ANY_CUE = Sieve(f"(?i){'|'.join(_SIEVES)}")


def work_findings(facts: Reconstruction) -> list[Finding]:
    """At most one finding of each rule for a step. A sentence that is said again adds to its first finding."""
    history = History(facts)
    by_sentence: dict[tuple[str, str], list[Finding]] = defaultdict(list)
    reported: set[tuple[str, int]] = set()
    for step, past in zip(facts.steps, facts.timeline.pasts, strict=True):
        for number in runs.members(step.entered):
            history.add(number, step)
        for number in runs.members(step.call.output):
            reply = facts.words_to_user(number) if step.call.fidelity in ("exact", "replayed") else ""
            for rule, quote, fault in _false_reports(history, reply, past, number) if reply else ():
                if (rule, step.number) not in reported:
                    reported.add((rule, step.number))
                    finding = Finding.at(step, rule, fault.message, quote=quote, evidence=(number, *fault.evidence))
                    by_sentence[rule, quote].append(finding)
            history.add(number, step)
    return [first.with_repeats(later) for first, *later in by_sentence.values()]


@carried
def _false_reports(history: History, reply: str, _past: object, _block: int) -> list[tuple[str, str, FalseReport]]:
    """Each with its rule and its sentence. The step's past and the reply's block fix what the history holds."""
    found = []
    for statement in statements(reply, _ANY_CUE):
        for rule, check, cue in _CHECKS:
            if _SIEVES[cue].passes(statement.words) and (fault := check(statement, history)):
                found.append((rule, statement.text, fault))
                break
    return found
