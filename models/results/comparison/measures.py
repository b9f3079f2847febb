"""The figures that a comparison gives for each trace or step. Their names are those of the JSON."""

from collections import Counter
from collections.abc import Callable
from dataclasses import replace

from inview.models.results.comparison import keeping
from inview.models.results.comparison.figures import UNKNOWN, Figure, total
from inview.models.results.comparison.subjects import Subject
from inview.models.rules.findings import Finding

Measure = Callable[[Subject], Figure]

_UNSUPPORTED = ("misquoted", "unread", "evicted", "partial")


def findings_of(subject: Subject) -> list[Finding]:
    return [finding for finding in subject.analysis.findings if subject.covers(finding.step)]


def composition(subject: Subject) -> tuple[Counter[str], Counter[str]]:
    """The input by source and by tier, summed over the calls."""
    sources, tiers = Counter[str](), Counter[str]()
    for step in subject.steps:
        for (source, tier), tokens in step.tokens.items():
            sources[source] += tokens
            tiers[tier] += tokens
    return sources, tiers


def _peak(subject: Subject) -> Figure:
    peak = subject.step or subject.analysis.peak
    return total([_input_of(subject)[subject.steps.index(peak)]], estimated=peak.reported_tokens is None)


def _input_of(subject: Subject) -> list[int | None]:
    return [step.reported_tokens if step.call.fidelity == "usage_only" else step.input_tokens for step in subject.steps]


def _input(subject: Subject) -> Figure:
    return total(_input_of(subject), estimated=any(step.reported_tokens is None for step in subject.steps))


def _output(subject: Subject) -> Figure:
    guessed = any(step.call.usage.output_tokens is None and step.call.output for step in subject.steps)
    return total(map(subject.output_tokens, subject.steps), estimated=guessed)


def _total(subject: Subject) -> Figure:
    terms = [*_input_of(subject), *map(subject.output_tokens, subject.steps)]
    return total(terms, estimated=_input(subject).estimated or _output(subject).estimated)


def _unrecorded(subject: Subject) -> Figure:
    """Over the calls that have a provider's total. It is signed, so it is never a lower bound."""
    gaps = [step.unrecorded_tokens for step in subject.steps if step.unrecorded_tokens is not None]
    return total(gaps, estimated=True) if gaps else UNKNOWN


def _price(subject: Subject) -> Figure:
    """A call that was refused has no price to miss."""
    bills = [bill for bill in subject.analysis.bills if subject.covers(bill.step.number)]
    prices = [bill.dollars for bill in bills if bill.dollars is not None or not bill.step.call.error]
    figure = total(prices or [None])
    if figure.value is not None and any(bill.unpriced for bill in bills):
        return replace(figure, incomplete=True)
    return figure


def _verdicts(subject: Subject) -> list[str]:
    return [one.verdict for one in subject.analysis.judgements if subject.covers(one.step.number)]


def _unsupported_claims(subject: Subject) -> Figure:
    """A claim whose finding was dismissed, or whose rule the policy turns off, is not held against the run."""
    accused = {(one.step, one.artifact) for one in findings_of(subject) if one.rule.startswith("claim.")}
    unsupported = [one for one in subject.analysis.judgements if one.verdict in _UNSUPPORTED]
    return Figure(sum((one.step.number, one.artifact) in accused for one in unsupported))


def _of_text(measure: Measure) -> Measure:
    """A log of usage alone shows no text, which is not to show that there was none."""
    return lambda subject: measure(subject) if subject.has_text else UNKNOWN


MEASURES: dict[str, Measure] = {
    "reward": lambda subject: total([subject.analysis.trace.reward]),
    "calls": lambda subject: Figure(len(subject.steps)),
    "failed_calls": lambda subject: Figure(sum(bool(step.call.error) for step in subject.steps)),
    "peak_tokens": _peak,
    "input_tokens": _input,
    "output_tokens": _output,
    "total_tokens": _total,
    "unrecorded_tokens": _unrecorded,
    "price_usd": _price,
    "payload_tokens": _of_text(keeping.payload_tokens),
    "reference_tokens": _of_text(keeping.reference_tokens),
    "write_tokens": _of_text(keeping.write_tokens),
    "recovery_tokens": _of_text(keeping.recovery_tokens),
    "recovery_attempts": _of_text(lambda subject: Figure(len(keeping.attempts(subject)))),
    "recoveries_admitted": _of_text(lambda subject: Figure(sum(one.admitted for one in keeping.attempts(subject)))),
    "cuts": lambda subject: Figure(sum(subject.covers(cut.step) for cut in subject.analysis.cuts)),
    "claims": _of_text(lambda subject: Figure(len(_verdicts(subject)))),
    "unsupported_claims": _of_text(_unsupported_claims),
}
