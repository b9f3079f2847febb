"""Amounts that a reply reports, against those that the calls of the same turn recorded or worked out."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cache
from itertools import combinations, islice

from inview.models.analyses.origins.checks.faults import ValueFault, source_name
from inview.models.analyses.origins.checks.statements import ValueSentence
from inview.models.analyses.origins.deriving import latest_first
from inview.models.analyses.origins.records import ResultFields, record_in, shown
from inview.models.analyses.origins.spellings import figure_of, numbers_in
from inview.models.analyses.origins.tracing import ValueOrigin
from inview.models.analyses.origins.values import CURRENCY, NUMBER
from inview.models.context.reconstruction import Reconstruction
from inview.models.context.steps import Step
from inview.models.context.tools.calls import ToolCall
from inview.models.context.tools.outcomes import changes_something

# The fields in which a result records that money moved.
_PAYMENT_FIELD = re.compile(r"(?:amount|refund|charge|difference|paid|credited|debited)[^.]*$|^total", re.IGNORECASE)
_WRITTEN_PAYMENT = re.compile(
    rf"\b(refund|charg|credit|debit|paid|payment|transfer|sent|amount|total)[^\n.$€£]{{0,30}}{CURRENCY}({NUMBER})", re.I
)
_BACK = r"refund\w*|reimburs\w+|credited|sav(?:e|es|ed|ings?)|back"
_MORE = r"charg(?:e[ds]?|ing)|deducted|debited|billed|owe|additional|extra"
_MONEY_BACK = re.compile(rf"\b(?:{_BACK})\b", re.IGNORECASE)
_MONEY_OWED = re.compile(rf"\b(?:{_MORE})\b", re.IGNORECASE)
_OF_ONE = re.compile(r"\b(?:per|each|apiece|pro|par|por|cada)\b|每|[0-9]/[a-z]", re.IGNORECASE)
_FUTURE = re.compile(r"\bwill\b|['’]ll\b|\bto be\b", re.IGNORECASE)
_DENIAL = re.compile(r"\b(?:no|not|non|never|without)\b|n['’]t\b", re.IGNORECASE)
_MOVED = re.compile(r"\b(?:refund|charg|reimburs|credited|debited|billed|deducted)", re.IGNORECASE)
_PRICE = re.compile(r"\b(?:total|costs?|pa(?:id|y|yment)|difference|amount|due)\b", re.IGNORECASE)
_LEFT_OVER = re.compile(r"\b(?:balance|remain\w*|left|unused)\b", re.IGNORECASE)
_CLAUSE_END = re.compile(r"[,;] |[()]| (?:and|but|while) ")
_CALCULATION = re.compile(r"[0-9.+*/() -]{3,300}")
_BLOCKS_SEARCHED = 80
_MOST_ADDED = 6


@dataclass(frozen=True, slots=True)
class _Payment:
    """A number that a changing call put on record."""

    field: str
    amount: float
    block: int

    @property
    def is_money_back(self) -> bool | None:
        """None where the field's name leaves it open what the sign means."""
        if re.search("refund", self.field, re.IGNORECASE):
            return True
        if re.search("payment|charg|difference", self.field, re.IGNORECASE) and self.amount < 0:
            return True
        return False if re.search("charg|difference", self.field, re.IGNORECASE) else None


@dataclass(frozen=True, slots=True)
class _ReportedAmount:
    origin: ValueOrigin
    statement: ValueSentence
    size: float
    clause: str

    @property
    def is_money_back(self) -> bool | None:
        """None if its clause says neither that money comes back nor that more is due, or says both."""
        back, owed = bool(_MONEY_BACK.search(self.clause)), bool(_MONEY_OWED.search(self.clause))
        return None if back == owed or _DENIAL.search(self.clause) else back

    def fault(self, message: str, *evidence: int) -> ValueFault:
        return ValueFault(self.statement.step, self.statement.block, self.origin.value.text, message, evidence)


class PaymentCheck:
    """Finds the amounts of one trace that its results contradict."""

    def __init__(self, facts: Reconstruction) -> None:
        self._facts = facts
        self._blocks = facts.trace.blocks
        self._record = cache(self._read_record)
        self._numbers = cache(lambda number: numbers_in(self._blocks[number].text))

    def faults(self, statements: list[ValueSentence]) -> Iterator[ValueFault]:
        amounts_by_block = defaultdict(list)
        for statement in statements:
            for origin in statement.origins:
                if origin.value.kind == "amount" and (figure := figure_of(origin.value)):
                    before, after = statement.around(origin)
                    clause = _CLAUSE_END.split(before)[-1] + origin.value.text + _CLAUSE_END.split(after)[0]
                    amounts_by_block[statement.block].append(_ReportedAmount(origin, statement, figure.size, clause))
        for block, amounts in amounts_by_block.items():
            step = amounts[0].statement.step
            calls = self._calls_of_turn(step)
            payments = [payment for call in calls for payment in self._payments(call, step)]
            if payments:
                yield from self._other_than_recorded(amounts, payments, block)
            for amount in amounts:
                yield from self._wrong_way(amount, payments, calls)

    def _calls_of_turn(self, step: Step) -> list[ToolCall]:
        """The calls that succeeded since the user last spoke, in order."""
        calls = []
        for number in islice(latest_first(step.call.input), _BLOCKS_SEARCHED):
            if self._blocks[number].kind == "user_message":
                break
            call = self._facts.tool_calls.get(number)
            if call and call.results[:1] == [number] and self._facts.outcomes[call.block] == "succeeded":
                calls.append(call)
        return calls[::-1]

    def _payments(self, call: ToolCall, step: Step) -> list[_Payment]:
        """The amounts that a changing call's result has, and that no earlier result had in the same field."""
        if call.action is not None or not changes_something(call):
            return []
        result = call.results[0]
        entries = [entry for entry in self._record(result).fields if entry[1] and _PAYMENT_FIELD.search(entry[0])]
        known = Counter[tuple[str, float]]()
        for number in islice(latest_first(step.call.input), _BLOCKS_SEARCHED):
            if number < result:
                known |= Counter(self._record(number).fields)
        added = list(Counter(entries) - known)
        # In a history of payments that the agent had not seen, only the last entry is surely this call's.
        if len(entries) > 1 and len(added) == len(entries) and len({name for name, _ in entries}) == 1:
            added = added if all(amount in self._numbers(call.block) for _, amount in added) else added[-1:]
        return [_Payment(name, amount, result) for name, amount in added]

    def _other_than_recorded(
        self, amounts: list[_ReportedAmount], payments: list[_Payment], block: int
    ) -> Iterator[ValueFault]:
        said = self._numbers(block)
        totals = _totals(payments)
        # A reply may add the payments up, but to give one of them says nothing of the others.
        unsaid = [one for one in payments if not any(one in parts for total in said for parts in totals.get(total, ()))]
        if not unsaid:
            return
        for amount in amounts:
            if amount.size in totals or not amount.statement.asserts(amount.origin) or _OF_ONE.search(amount.clause):
                continue
            if self._is_meant_as_payment(amount, payments, gives_none=len(unsaid) == len(payments)):
                recorded = " and ".join(dict.fromkeys(shown(abs(one.amount)) for one in unsaid[-_MOST_ADDED:]))
                results = dict.fromkeys(one.block for one in reversed(unsaid))
                where = source_name(self._facts, unsaid[-1].block)
                verb = f"{where} recorded" if len(results) == 1 else "the calls just before recorded"
                yield amount.fault(f"The agent reported {amount.origin.value.text}, but {verb} {recorded}.", *results)
                return

    def _is_meant_as_payment(self, amount: _ReportedAmount, payments: list[_Payment], *, gives_none: bool) -> bool:
        """Whether the amount stands for what was paid, and not for a price, a balance or a fee of the rules."""
        records = [self._record(block) for block in {one.block for one in payments}]
        same_way = any(bool(one.is_money_back) == amount.is_money_back for one in payments)
        fields = [entry for record in records for entry in record.fields]
        is_in_record = any(amount.size in record.sums for record in records) or any(
            abs(size) == amount.size for _, size in fields
        )
        # A price of the record is wrong only where it is said to have moved, in place of the payment.
        if is_in_record:
            history = [size for name, size in fields if _PAYMENT_FIELD.search(name)]
            was_paid = amount.size in (*map(abs, history), round(sum(history), 2))
            if was_paid or not (gives_none and same_way and _MOVED.search(amount.clause)):
                return False
        # The same payment may be on record in cents.
        if any(round(amount.size * 100) == abs(one.amount) for one in payments):
            return False
        if self._is_part_of_shown_total(amount, payments):
            return False
        # What is still to be paid after a refund, or the reverse, is another payment.
        if _FUTURE.search(amount.clause) and not same_way:
            return False
        if amount.is_money_back is not None:
            holder = amount.origin.holder
            return holder is None or self._blocks[holder].kind != "system_prompt"
        # With no word for the way that it went, only a figure from the agent's own reckoning counts.
        is_own = amount.origin.origin in ("new", "relayed") and amount.origin.made_up
        if not gives_none or amount.origin.origin in ("copied", "unknown") or _LEFT_OVER.search(amount.clause):
            return False
        if re.search(r"\bother\b", amount.statement.text):
            return False
        is_share = any((abs(one.amount) / amount.size).is_integer() for one in payments if amount.size)
        if is_own or is_share:
            return True
        # A sum far above all that was paid is about something else.
        if amount.size > _MOST_ADDED * sum(abs(one.amount) for one in payments):
            return False
        return bool(_PRICE.search(amount.clause)) and not self._follows_from_records(amount, payments)

    def _follows_from_records(self, amount: _ReportedAmount, payments: list[_Payment]) -> bool:
        """Whether it is a total of records at hand, be it for several people, or a figure after the payments."""
        recent = islice(latest_first(amount.statement.step.call.input), _BLOCKS_SEARCHED)
        known = set()
        for record in map(self._record, recent):
            known |= {*record.sums, *(abs(size) for name, size in record.fields if _PAYMENT_FIELD.search(name))}
        changes = {one.amount for one in payments} | {sum(one.amount for one in payments)}
        candidates = [amount.size / people for people in range(1, _MOST_ADDED)]
        candidates += [amount.size + sign * change for change in changes for sign in (1, -1)]
        candidates += [amount.size - part for part in known & self._numbers(amount.statement.block)]
        return any(round(candidate, 2) in known for candidate in candidates)

    def _is_part_of_shown_total(self, amount: _ReportedAmount, payments: list[_Payment]) -> bool:
        """Whether it and another number of the reply make a payment, as a fare and a fee do."""
        said = self._numbers(amount.statement.block) - {amount.size}
        return any(round(abs(one.amount) - amount.size, 2) in said for one in payments)

    def _wrong_way(
        self, amount: _ReportedAmount, payments: list[_Payment], calls: list[ToolCall]
    ) -> Iterator[ValueFault]:
        """A refund that is reported as a charge, or the reverse."""
        if amount.is_money_back is None or amount.statement.is_question:
            return
        found = {one.is_money_back: one.block for one in payments if abs(one.amount) == amount.size}
        if not found:
            found = {
                self._is_saving(call): call.results[0]
                for call in calls
                if self._gave(call) in (amount.size, -amount.size)
            }
        if list(found) == [not amount.is_money_back]:
            block = found[not amount.is_money_back]
            said, meant = ("money back", "more to pay") if amount.is_money_back else ("more to pay", "money back")
            where = source_name(self._facts, block)
            yield amount.fault(
                f"The agent gave {amount.origin.value.text} as {said}, but in {where} it is {meant}.", block
            )

    def _gave(self, call: ToolCall) -> float | None:
        """The result of a call that returns one number and nothing else."""
        text = self._blocks[call.results[0]].text.strip()
        return round(float(text), 2) if re.fullmatch(r"-?[0-9]{1,15}(?:\.[0-9]{1,20})?", text) else None

    def _is_saving(self, call: ToolCall) -> bool | None:
        """Whether a difference that a calculator worked out is in the user's favour.

        The sign alone does not tell. Of its two sides, the one that a tool gave later is taken for the new price.
        """
        text = next(
            (one for one in call.arguments.values() if isinstance(one, str) and _CALCULATION.fullmatch(one)), ""
        )
        if text.count("-") != 1:
            return None
        left, right = (self._given_at(side, call.block) for side in text.split("-"))
        if left is None or right is None or left == right:
            return None
        is_negative = (self._gave(call) or 0) < 0
        return is_negative if left > right else not is_negative

    def _given_at(self, side: str, before: int) -> int | None:
        """The first result that held all the prices of one side of a difference."""
        prices = {number for number in numbers_in(side) if number > 12}
        for number in range(max(0, before - _BLOCKS_SEARCHED), before):
            if prices and prices <= {size for _, size in self._record(number).fields}:
                return number
        return None

    def _read_record(self, number: int) -> ResultFields:
        block = self._blocks[number]
        if block.kind != "tool_result":
            return ResultFields()
        record = record_in(block.text)
        if not record.fields:
            for word, size in _WRITTEN_PAYMENT.findall(block.text, 0, 1000):
                record.fields.append((f"{word} amount", float(size.replace(",", ""))))
        return record


def _totals(payments: list[_Payment]) -> dict[float, list[tuple[_Payment, ...]]]:
    """Each amount that some of the payments add up to, without its sign, with those payments."""
    groups = [tuple(payments), *((one,) for one in payments)]
    for length in range(2, _MOST_ADDED):
        groups += combinations(payments[-_MOST_ADDED:], length)
    totals = defaultdict(list)
    for group in groups:
        totals[round(abs(sum(one.amount for one in group)), 2)].append(group)
    return totals
