"""Figures that a reply credits to a setting, an artifact or a passage, where the input gives another."""

import re
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cache, cached_property
from itertools import islice

from inview.models.analyses.origins.arithmetic import WrittenNumber, could_restate
from inview.models.analyses.origins.checks.faults import ValueFault, source_name
from inview.models.analyses.origins.checks.statements import ValueSentence, announces_estimate
from inview.models.analyses.origins.deriving import latest_first
from inview.models.analyses.origins.index import numbers_in_content
from inview.models.analyses.origins.tracing import ValueOrigin
from inview.models.analyses.origins.values import CURRENCY, FREE_NUMBER, NUMBER
from inview.models.context.memory import remembered
from inview.models.context.reconstruction import Reconstruction
from inview.models.context.text.line_prefixes import without_line_numbers
from inview.models.context.tools.calls import ToolCall
from inview.models.context.tools.outcomes import changes_something
from inview.models.facts import runs

_FIGURE = rf"(?P<figure>-?(?>{NUMBER}))(?![0-9_]|[.:/-][0-9]| ?[*+/^] ?[0-9(]|[xe][0-9])"
_VERB = r"(?:is|of|at|to|equals|defaults to|(?:is )?(?:currently |now )?(?:set|fixed|configured) (?:to|at|as))"
_FOREIGN_VERB = r"(?:ist|auf|beträgt|est|à|vaut|es|en|a|é|è|равно|为|是|设置为|は)"
# What follows a setting's name in a reply that gives its value.
_SAID_VALUE = re.compile(
    rf"[`*\"']{{0,3}}(?: (?:setting|option|constant|value|parameter|limit))?(?: in \S{{1,80}})?"
    rf"(?P<link> ?[=:] ?| {_VERB} | ?{_FOREIGN_VERB} ?)[`*]{{0,3}}{_FIGURE}"
)
# The same in code, in a file of settings or in a program's output. With no figure, the value is an expression.
_ASSIGNMENT = r"(?:\\?[\"'])?(?: ?: ?[A-Za-z\[\]]{1,20}| [a-z0-9]{1,8})?[ \t]{0,40}(?::=|=(?!=)|:)[ \t]{0,40}[\"']?"
_REPORTING = re.compile(r"\b(?:sets|defines|has|says|shows|gives|lists|reports|specifies|configures|uses|keeps)\b")
_CHANGE = re.compile(
    r"\b(?:(?<!is )(?<!currently )set|setting|chang\w+|rais\w+|lower\w*|increas\w+|decreas\w+|reduc\w+|bump\w*|updat\w+"
    r"|use|using|pass|passing|add\w*|with|when|was|were|previous\w*|before|not|expect\w*|need\w*|must|want\w*)\b|→|->",
    re.IGNORECASE,
)
_WORD = re.compile(r"[A-Za-zÀ-ɏЀ-ӿ]+|[^\W\d_]|%")
_GAP = re.compile(r"[0-9\n|]|[.!?;] |\\n")
_CURRENCY_BEFORE = re.compile(rf"{CURRENCY}\Z")
# A count of these is the agent's own, or points to a place.
_NO_UNITS = frozenset("line lines and or to of in on at the a is for with from by as".split())  # noqa: SIM905
_OWN_KINDS = ("reply", "reasoning", "tool_call", "summary", "report", "task")
_RECENT_BLOCKS = 12
_MOST_HOLDERS = 200
_LONGEST_PASSAGE = 30_000
_SAME_WORDING = 4


@dataclass(frozen=True, slots=True)
class _Quantity:
    """A figure with its unit, and the words on either side, the nearest first."""

    written: str
    unit: str
    before: tuple[str, ...]
    after: tuple[str, ...]
    is_estimate: bool

    def shared_wording(self, other: "_Quantity") -> int:
        return _shared_start(self.before, other.before) + _shared_start(self.after, other.after)

    def shared_topic(self, other: "_Quantity") -> int:
        ours, theirs = ({word[:5] for word in (*one.before, *one.after) if len(word) > 3} for one in (self, other))
        return len(ours & theirs - {self.unit[:5], f"{self.unit}s"[:5]})


class CreditCheck:
    """Finds the figures of one trace that their own source contradicts."""

    def __init__(self, facts: Reconstruction) -> None:
        self._facts = facts
        self._blocks = facts.trace.blocks
        self._assigned = cache(self._assigned_in)
        self._quantities = cache(lambda number: _quantities_by_unit(self._blocks[number].text))
        self._numbers = cache(lambda number: numbers_in_content(self._blocks[number].text))

    def faults(self, statements: list[ValueSentence]) -> Iterator[ValueFault]:
        for statement in statements:
            if not FREE_NUMBER.search(statement.text):
                continue
            faults = list(self._settings(statement)) or list(self._passages(statement))
            if faults and statement.is_fact:
                yield from faults

    def _settings(self, statement: ValueSentence) -> Iterator[ValueFault]:
        """A name is said to have a value, and wherever the input assigns it, it has another."""
        for origin in statement.origins:
            if origin.value.kind != "identifier" or origin.origin != "copied":
                continue
            before, after = statement.around(origin)
            said = _SAID_VALUE.match(after)
            if not said or not _is_report(statement, before, said, origin.value.text):
                continue
            figure = WrittenNumber.of(said["figure"].lstrip("-"))
            given = self._values_given(origin, figure, is_negative=said["figure"].startswith("-"))
            if given:
                block, value = given[-1]
                where = source_name(self._facts, block)
                message = f"The agent gave {origin.value.text} as {said['figure']}, but {where} gives {value}."
                yield ValueFault(statement.step, statement.block, said["figure"], message, (block,))

    def _values_given(self, origin: ValueOrigin, figure: WrittenNumber, *, is_negative: bool) -> list[tuple[int, str]]:
        """The values that the input gives a name, with their blocks. None of them, if any could be the figure."""
        if len(origin.all_holders) > _MOST_HOLDERS:
            return []
        given = []
        for number in origin.all_holders:
            kind = self._blocks[number].kind
            if kind in ("reply", "reasoning"):
                continue
            # Someone asks for this value, or the agent writes it, be it later.
            if kind in ("tool_call", "user_message", "task", "summary") and figure.size in self._numbers(number):
                return []
            for value in self._assigned(origin.value.text, number):
                if not value or (value.startswith("-") == is_negative and could_restate(figure, abs(_size(value)))):
                    return []
                if kind not in _OWN_KINDS and runs.holds(origin.step.call.input, number):
                    given.append((number, value))
        return given

    def _assigned_in(self, name: str, number: int) -> list[str]:
        """What a block assigns to a name: each figure, or an empty text for anything else."""
        pattern = rf"{re.escape(name)}(?<![A-Za-z0-9_]{re.escape(name)}){_ASSIGNMENT}(?:{_FIGURE}|\S)"
        return re.findall(pattern, self._blocks[number].text)

    def _passages(self, statement: ValueSentence) -> Iterator[ValueFault]:
        """A quantity is credited to a text, by its name or by its wording, and that text has another."""
        quantities = _quantities_said(statement.text)
        if not quantities:
            return
        origins = {origin.value.text: origin for origin in statement.origins}
        cited = self._cited(statement)
        for said in quantities:
            origin = next((one for text, one in origins.items() if said.written == text.strip("$€£¥₹ ")), None)
            if said.is_estimate or not self._may_be_wrong(said, origin, cited):
                continue
            recent = islice(latest_first(statement.step.call.input), _RECENT_BLOCKS)
            for number in cited or [one for one in recent if self._blocks[one].kind in ("tool_result", "file")]:
                if other := self._rival(said, number, is_cited=bool(cited)):
                    where = source_name(self._facts, number)
                    message = f"The agent said {_with_unit(said)}, but {where} says {_with_unit(other)}."
                    quote = origin.value.text if origin else said.written
                    yield ValueFault(statement.step, statement.block, quote, message, (number,))
                    break

    def _may_be_wrong(self, said: _Quantity, origin: ValueOrigin | None, cited: list[int]) -> bool:
        if any(_size(said.written) in self._numbers(number) for number in cited):
            return False
        if origin is None:
            # A single digit is not traced, so only a named source can tell against it.
            return bool(cited) and len(said.written) == 1
        if origin.origin == "copied":
            return bool(cited) and origin.holder is not None and self._blocks[origin.holder].kind != "user_message"
        return origin.made_up

    def _rival(self, said: _Quantity, number: int, *, is_cited: bool) -> _Quantity | None:
        """The quantity of a block that the reply's stands for, if it is another."""
        rivals = self._quantities(number).get(said.unit, [])[:_MOST_HOLDERS]
        figure = WrittenNumber.of(said.written)
        if any(abs(_size(rival.written) - figure.size) <= figure.slack for rival in rivals):
            return None
        for rival in rivals:
            if said.shared_wording(rival) >= _SAME_WORDING or (is_cited and said.shared_topic(rival)):
                return rival
        return None

    def _cited(self, statement: ValueSentence) -> list[int]:
        """The blocks of the input that came from an artifact which the sentence names."""
        cited = []
        for origin in statement.origins:
            if origin.value.kind in ("id", "path", "url") and len(origin.all_holders) <= _MOST_HOLDERS:
                for number in origin.all_holders:
                    call = self._facts.tool_calls.get(number)
                    if call and self._fetches(call, is_named_in_call=number == call.block):
                        cited += call.results
                cited += self._attachments.get(origin.value.text.rpartition("/")[2], [])
        return [number for number in dict.fromkeys(cited) if runs.holds(statement.step.call.input, number)]

    def _fetches(self, call: ToolCall, *, is_named_in_call: bool) -> bool:
        """Whether the call's result is the text of what it, or its result, names. A command or a report is not."""
        if call.action == "shell":
            return is_named_in_call and not self._with_content.isdisjoint(call.results)
        if call.action in ("read", "fetch"):
            return is_named_in_call
        return call.action in (None, "search") and not changes_something(call)

    @cached_property
    def _with_content(self) -> set[int]:
        return {delivery.block for delivery in self._facts.deliveries if delivery.has_content}

    @cached_property
    def _attachments(self) -> dict[str, list[int]]:
        """The blocks that declare which artifact they hold, by the last part of its name."""
        blocks = defaultdict(list)
        for number, block in enumerate(self._blocks):
            if block.artifact:
                blocks[block.artifact.rpartition("/")[2]].append(number)
        return blocks


@remembered
def _quantities_by_unit(text: str) -> dict[str, list[_Quantity]]:
    by_unit = defaultdict(list)
    if len(text) <= _LONGEST_PASSAGE:
        for quantity in _quantities_in(without_line_numbers(text)):
            by_unit[quantity.unit].append(quantity)
    return by_unit


@remembered
def _quantities_said(sentence: str) -> list[_Quantity]:
    return list(_quantities_in(re.sub(r"`[^`]*`", "`", sentence)))


def _is_report(statement: ValueSentence, before: str, said: re.Match[str], name: str) -> bool:
    """Whether the sentence says what a setting is, and not what it should be, or is in some case."""
    if _CHANGE.search(before) or _CHANGE.search(said.string[said.end() :][:25]):
        return False
    link = said["link"].strip()
    if link == "to":
        return bool(_REPORTING.search(before))
    names_artifact = any(origin.value.kind in ("path", "url") for origin in statement.origins)
    if link == "=" or re.fullmatch(_FOREIGN_VERB, link):
        return names_artifact
    return names_artifact or name.isupper() or "_" in name or link != ":"


def _quantities_in(text: str) -> Iterator[_Quantity]:
    for found in FREE_NUMBER.finditer(text):
        before = text[max(0, found.start() - 80) : found.start()]
        after = text[found.end() : found.end() + 80]
        following = tuple(_WORD.findall(_GAP.split(after)[0].lower()))
        if currency := _CURRENCY_BEFORE.search(before[-4:]):
            unit = currency[0].strip()
        elif following and re.match(r"\*{0,2}[ -]?(?:[^\W\d]|%)", after) and following[0] not in _NO_UNITS:
            unit = following[0].removesuffix("s") or "s"
        else:
            continue
        leading = tuple(reversed(_WORD.findall(_GAP.split(before)[-1].lower())))
        yield _Quantity(found[0], unit, leading, following, announces_estimate(before))


def _with_unit(quantity: _Quantity) -> str:
    if re.fullmatch(CURRENCY, quantity.unit):
        return f"{quantity.unit}{quantity.written}"
    return f"{quantity.written} {quantity.after[0]}".replace(" %", "%")


def _size(written: str) -> float:
    return float(written.replace(",", ""))


def _shared_start(ours: tuple[str, ...], theirs: tuple[str, ...]) -> int:
    shared = 0
    for one, other in zip(ours, theirs, strict=False):
        if one != other:
            break
        shared += 1
    return shared
