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
from inview.models.analyses.origins.checks.unfounded import UnfoundedFigures
from inview.models.analyses.origins.tracing import ValueOrigin
from inview.models.context.reconstruction import Reconstruction
from inview.models.rules.findings import Finding


def value_findings(facts: Reconstruction, origins: list[ValueOrigin]) -> Iterator[Finding]:
    statements = list(find_statements(facts, origins))
    invented = InventedValues(facts)
    contradicted = list(
        chain(wrong_sums(statements), PaymentCheck(facts).faults(statements), CreditCheck(facts).faults(statements))
    )
    made_up = [*invented.in_calls(origins), *invented.in_statements(statements), *typed_results(facts)]
    # That a figure has no source says less than any other check does, so it is only said where they are silent.
    faulted = {fault.block for fault in (*contradicted, *made_up)}
    quoted = {fault.quote for fault in (*contradicted, *made_up)}
    for fault in UnfoundedFigures(facts).faults(statements):
        if fault.block not in faulted and fault.quote not in quoted:
            made_up.append(fault)
    yield from _findings("value.invented", made_up)
    yield from _findings("value.contradicted", contradicted)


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
