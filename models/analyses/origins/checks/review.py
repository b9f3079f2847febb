"""Runs every check of values, and makes one finding of each fault, however often it is repeated."""

from collections import defaultdict
from collections.abc import Iterable, Iterator
from itertools import chain

from inview.models.analyses.origins.checks.credited import CreditCheck
from inview.models.analyses.origins.checks.faults import ValueFault
from inview.models.analyses.origins.checks.invented import InventedValues
from inview.models.analyses.origins.checks.measurements import typed_results
from inview.models.analyses.origins.checks.payments import PaymentCheck
from inview.models.analyses.origins.checks.statements import find_statements
from inview.models.analyses.origins.checks.sums import wrong_sums
from inview.models.analyses.origins.tracing import ValueOrigin
from inview.models.context.reconstruction import Reconstruction
from inview.models.rules.findings import Finding


def value_findings(facts: Reconstruction, origins: list[ValueOrigin]) -> Iterator[Finding]:
    statements = list(find_statements(facts, origins))
    invented = InventedValues(facts)
    yield from _findings(
        "value.invented", chain(invented.in_calls(origins), invented.in_statements(statements), typed_results(facts))
    )
    yield from _findings(
        "value.contradicted",
        chain(wrong_sums(statements), PaymentCheck(facts).faults(statements), CreditCheck(facts).faults(statements)),
    )


def _findings(rule: str, faults: Iterable[ValueFault]) -> Iterator[Finding]:
    """A finding at the first step that has each fault. Later places are its evidence."""
    places: dict[tuple[str, str], dict[int, ValueFault]] = defaultdict(dict)
    for fault in sorted(faults, key=lambda fault: fault.step.number):
        # A short figure can be wrong twice about different things.
        about = fault.message if len(fault.quote) < 3 else ""
        places[fault.quote, about].setdefault(fault.block, fault)
    subjects = set()
    for by_block in places.values():
        first = next(iter(by_block.values()))
        subject = first.quote if (first.step, first.quote) not in subjects else first.message
        subjects.add((first.step, first.quote))
        found = [
            Finding.at(
                one.step, rule, one.message, quote=one.quote, evidence=(one.block, *one.evidence), subject=subject
            )
            for one in by_block.values()
        ]
        yield found[0].with_repeats(found[1:])
