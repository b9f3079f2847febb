"""Arithmetic that a reply shows, and that does not come to what it says."""

import re
from collections.abc import Iterator
from math import prod

from inview.models.analyses.origins.arithmetic import WrittenNumber, could_restate
from inview.models.analyses.origins.checks.faults import ValueFault
from inview.models.analyses.origins.checks.statements import ValueSentence
from inview.models.analyses.origins.records import shown
from inview.models.analyses.origins.values import CURRENCY, NUMBER

_TERM = rf"{CURRENCY}?(?>{NUMBER})(?: ?[€£])?"
# An operand may be followed by what it counts, or by a note in brackets.
_NOTE = r"(?: (?!x )[^\W\d]{2,20}){0,3}(?: \([^()0-9=]{1,40}\))?"
_OPERATOR = r"(?: ?[+×*÷] ?| [-−–x/] )"
_CHAIN = rf"{_TERM}{_NOTE}(?:{_OPERATOR}{_TERM}{_NOTE}){{1,20}}"
_START = r"(?<![\w.,:/^$€£¥₹-])"
_END = r"(?![\w/^%]|[.,:-][0-9])"
_FORMS = (
    re.compile(rf"{_START}(?P<chain>{_CHAIN}) ?= ?[-−]?(?P<result>{_TERM}){_END}"),
    re.compile(rf"{_START}(?P<result>{CURRENCY}(?>{NUMBER}))(?: total)? \((?P<chain>{_CHAIN})\)"),
)
_TOKEN = re.compile(rf"({NUMBER})|({_OPERATOR})(?={_TERM})")
_CONTINUES_BEFORE = re.compile(r"(?:[+×*/÷^%=√]|\S [-−–x]|[0-9)]|\\[a-z]+)[ (]*\Z")
_CONTINUES_AFTER = re.compile(rf"{_NOTE}(?: ?[+×*/÷^]| [-−–x] )")
# What is quoted as wrong, or is no everyday arithmetic.
_NOT_ASSERTED = re.compile(
    r"\b(?:not|wrong\w*|incorrect\w*|mistake\w*|error|bug\w*|mod|modulo|base|binary|hex)\b|[≠≡]", re.I
)
_SCALE = re.compile(r"\b(?:thousand|million|billion|percent|hours?|minutes?|feet|dozen)\b")


def wrong_sums(statements: list[ValueSentence]) -> Iterator[ValueFault]:
    for statement in statements:
        if "=" not in statement.text and "(" not in statement.text:
            continue
        text = re.sub(r"`[^`]*`|\*\*", "", statement.text)
        for form in _FORMS:
            for found in form.finditer(text):
                if (total := _other_total(found, text)) is not None:
                    message = f"The agent gave {found['result']} for {found['chain']}, which comes to {shown(total)}."
                    yield ValueFault(statement.step, statement.block, found["result"], message)


def _other_total(found: re.Match[str], text: str) -> float | None:
    """What the sum comes to, if that is surely not what is said."""
    chain = found["chain"]
    if _CONTINUES_BEFORE.search(text[: found.start()][-12:]) or _CONTINUES_AFTER.match(text, found.end()):
        return None
    if _NOT_ASSERTED.search(text) or _SCALE.search(chain):
        return None
    said = WrittenNumber.of(re.findall(NUMBER, found["result"])[0])
    total = _total(chain)
    if total is None or could_restate(said, abs(total)):
        return None
    is_money = bool(re.search(CURRENCY, found[0]))
    # Beside an amount, brackets may hold a range of prices, or the price of one of several.
    if found.re is _FORMS[1] and (_is_range(chain) or (total and (said.size / total).is_integer())):
        return None
    if not is_money and re.search(r"[^\W\dx]", chain):
        return None
    return None if abs(abs(total) - said.size) <= _slack(said, chain, is_money) else round(total, 4)


def _is_range(chain: str) -> bool:
    ends = [WrittenNumber.of(number).size for number in re.findall(NUMBER, chain)]
    return len(ends) == 2 and ends[0] < ends[1] and bool(re.search(" [-–] ", chain))


def _slack(said: WrittenNumber, chain: str, is_money: bool) -> float:
    """A quotient may be cut off, and operands with decimals may have been rounded for show."""
    if re.search("[/÷]", chain) or ("." in chain and not is_money):
        return max(2 * said.slack, said.size / 100)
    return 2 * said.slack


def _total(chain: str) -> float | None:
    """The value of a chain of numbers and operators, with products first. None if it divides by zero."""
    terms: list[list[float]] = []
    operator = "+"
    for number, between in _TOKEN.findall(chain):
        if between:
            operator = between.strip()
            continue
        size = WrittenNumber.of(number).size
        if operator == "+":
            terms.append([size])
        elif operator in "-−–":
            terms.append([-size])
        elif operator in "×*x":
            terms[-1].append(size)
        elif size:
            terms[-1].append(1 / size)
        else:
            return None
    return sum(map(prod, terms))
