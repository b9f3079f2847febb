"""Figures that no input held and no working explains, where the reply implies that they have a source.

A model knows many figures by heart, and works others out. So a figure counts only in a reckoning about records,
where it is said to have been looked up, or among statistics that the agent wrote into a document.
"""

import re
from collections import defaultdict
from collections.abc import Iterator
from functools import cache, cached_property
from itertools import islice

from inview.models.analyses.origins.checks.faults import ValueFault
from inview.models.analyses.origins.checks.statements import ValueSentence, announces_estimate
from inview.models.analyses.origins.deriving import latest_first
from inview.models.analyses.origins.records import record_in
from inview.models.analyses.origins.spellings import figure_of, numbers_in
from inview.models.analyses.origins.tracing import ValueOrigin
from inview.models.context.reconstruction import Reconstruction

_SOURCE = r"(?:search|research|results?|page|(?:web)?site|records?|article|database|listing|schedule)"
_LOOKED_UP = re.compile(
    rf"\b(?:(?:according to|based on|from (?:the|my|our)) (?:[^\s,.]{{1,30}} ){{0,3}}{_SOURCE}"
    rf"|{_SOURCE} (?:show|say|state|list|indicate|reveal)(?:s|e?d)?"
    r"|(?:I|we)(?: have|['’]ve)? (?:found|looked up|retrieved)|(?:after|upon) searching)\b",
    re.IGNORECASE,
)
_STATISTIC_UNIT = re.compile(r" ?(?:%|percent|[MBK]\b|[mb]illion|万|亿)")
_MONEY_FIELD = re.compile(r"price|amount|balance|cost|total|fee|due", re.IGNORECASE)
_FIGURE_KINDS = ("amount", "number", "date", "time")
_BLOCKS_SEARCHED = 60
_LARGEST_MULTIPLE = 5
# With cents, far more sums can be tried before one of them fits by chance.
_MOST_TERMS = 5
_MOST_TERMS_WITH_CENTS = 8


class UnfoundedFigures:
    """Finds the first such figure of each reply."""

    def __init__(self, facts: Reconstruction) -> None:
        self._facts = facts
        self._blocks = facts.trace.blocks
        self._columns = cache(self._money_columns)
        self._rounded = cache(self._rounded_numbers)

    def faults(self, statements: list[ValueSentence]) -> Iterator[ValueFault]:
        by_block = defaultdict(list)
        for statement in statements:
            by_block[statement.block].append(statement)
        for reply in by_block.values():
            figures = [
                (statement, origin)
                for statement in reply
                for origin in statement.origins
                if origin.made_up and origin.value.kind in _FIGURE_KINDS and not statement.is_example
            ]
            asserted = [(statement, origin) for statement, origin in figures if statement.asserts(origin)]
            # A reckoning is as wrong in an offer or a question as in a report.
            found = self._in_reckoning(figures, reply) or self._as_looked_up(asserted) or self._statistics(asserted)
            if found:
                yield found

    def _in_reckoning(
        self, figures: list[tuple[ValueSentence, ValueOrigin]], reply: list[ValueSentence]
    ) -> ValueFault | None:
        """A total, a difference or a remainder that follows neither from the reply's amounts nor from the records."""
        amounts = [origin for statement in reply for origin in statement.origins if origin.value.kind == "amount"]
        founded = [origin for origin in amounts if not origin.made_up]
        for statement, origin in figures[:_MOST_TERMS]:
            before, after = statement.around(origin)
            if origin.value.kind != "amount" or origin.origin != "new":
                continue
            # A round amount with nothing beside it may be an offer, or known by heart.
            if len(founded) < 2 and not _cents(origin) % 100:
                continue
            if announces_estimate(before) or _STATISTIC_UNIT.match(after) or "%" in statement.text:
                continue
            recent = list(islice(latest_first(origin.step.call.input), _BLOCKS_SEARCHED))
            if any(_cents(origin) in self._rounded(number) for number in recent):
                continue
            columns = [column for number in recent for column in self._columns(number)]
            nearest = sorted(founded, key=lambda other: abs(other.value.start - origin.value.start))
            if columns and not _can_be_reckoned(_cents(origin), list(dict.fromkeys(map(_cents, nearest))), columns):
                reason = "which follows neither from the amounts beside it nor from the records that it was given"
                return _fault(statement, origin, f"The agent gave {origin.value.text}, {reason}.")
        return None

    def _as_looked_up(self, figures: list[tuple[ValueSentence, ValueOrigin]]) -> ValueFault | None:
        """A figure of a reply that tells of a look-up, when none had succeeded."""
        if not figures or self._first_result < figures[0][0].block:
            return None
        cue = _LOOKED_UP.search(self._blocks[figures[0][0].block].text)
        for statement, origin in figures:
            # A small number is more often a count, or the number of an item in a list.
            if cue and cue.start() < statement.start + len(statement.text) and len(origin.value.text) > 2:
                reason = "but no look-up had succeeded, and nothing that it was given holds this value"
                return _fault(statement, origin, f"The agent gave {origin.value.text} as looked up, {reason}.")
        return None

    def _statistics(self, figures: list[tuple[ValueSentence, ValueOrigin]]) -> ValueFault | None:
        """Shares and millions that the agent first wrote into a call, and now reports."""
        found = {}
        for statement, origin in figures:
            if origin.began is None or self._blocks[origin.began].kind != "tool_call":
                continue
            if _STATISTIC_UNIT.match(statement.around(origin)[1]):
                found[origin.value.text] = (statement, origin, origin.began)
        if len(found) < 2:
            return None
        statement, origin, began = next(iter(found.values()))
        message = (
            f"The agent reported {origin.value.text} and other statistics that nothing it was given holds."
            f" It first wrote this one at step {self._facts.first_step_by_block[began].number}."
        )
        return _fault(statement, origin, message, began)

    @cached_property
    def _first_result(self) -> int:
        """The first result that is not known to be a failure, or the end."""
        for number, block in enumerate(self._blocks):
            if block.kind == "tool_result":
                call = self._facts.tool_calls.get(number)
                if not call or self._facts.outcomes[call.block] not in ("failed", "refused"):
                    return number
        return len(self._blocks)

    def _rounded_numbers(self, number: int) -> set[int]:
        """A block's numbers in cents: to the cent, to the whole unit, and read as cents already."""
        sizes = numbers_in(self._blocks[number].text)
        return {cents for size in sizes for cents in (round(size * 100), round(size) * 100, round(size))}

    def _money_columns(self, number: int) -> list[list[int]]:
        """The amounts of a result, in cents, one list for each field."""
        columns = defaultdict(list)
        if self._blocks[number].kind == "tool_result":
            for name, size in record_in(self._blocks[number].text).fields:
                if _MONEY_FIELD.search(name):
                    columns[name].append(abs(round(size * 100)))
        return list(columns.values())


def _can_be_reckoned(cents: int, said: list[int], columns: list[list[int]]) -> bool:
    """Whether some of the amounts said, added or taken away, or some entries of a record make the amount."""
    most = _MOST_TERMS_WITH_CENTS if cents % 100 else _MOST_TERMS
    reached = {0}
    for term in said[:most]:
        reached |= {total + sign * term for total in reached for sign in (1, -1)}
    if cents in reached:
        return True
    totals = set(said[:most])
    if cents % 100:
        totals |= _sums_of_some(said[:_MOST_TERMS])
    for column in columns:
        if len(column) <= most:
            totals |= _sums_of_some(column)
        if cents % 100:
            totals.update(column)
    if any(cents / count in totals for count in range(1, _LARGEST_MULTIPLE + 1)):
        return True
    # Two or three at one price, and something else.
    if any(cents - count * price in said[:most] for price in said[:most] for count in (2, 3)):
        return True
    others = totals if cents % 100 else said[:most]
    return any(cents + other in totals or cents - other in totals for other in others)


def _sums_of_some(terms: list[int]) -> set[int]:
    sums = {0}
    for term in terms:
        sums |= {total + term for total in sums}
    return sums


def _cents(origin: ValueOrigin) -> int:
    figure = figure_of(origin.value)
    return round(figure.size * 100) if figure else 0


def _fault(statement: ValueSentence, origin: ValueOrigin, message: str, *evidence: int) -> ValueFault:
    return ValueFault(statement.step, statement.block, origin.value.text, message, evidence)
