"""Ids, accounts, addresses and the like that no input held, and that were acted on or given as fact.

Agents coin names all the time. So a value counts only where it must refer to something that exists already.
"""

import re
from collections import defaultdict
from collections.abc import Iterator
from difflib import SequenceMatcher
from functools import cached_property
from itertools import islice

from inview.models.analyses.origins.checks.faults import ValueFault
from inview.models.analyses.origins.checks.statements import ValueSentence
from inview.models.analyses.origins.deriving import latest_first
from inview.models.analyses.origins.tracing import ValueOrigin
from inview.models.analyses.origins.values import STREET
from inview.models.context.reconstruction import Reconstruction
from inview.models.context.tools.calls import ToolCall
from inview.models.context.tools.outcomes import changes_something
from inview.models.context.tools.speaking import name_words
from inview.models.facts import runs

# The words of an argument that refers to something, and of one that the caller is free to coin.
_REFERRING = frozenset(
    """id ids number numbers no ref reference code account iban card sku order ticket recipient recipients to cc bcc
    payee email phone mobile address street zip zipcode postcode ssn passport method destination
    participants attendees""".split()  # noqa: SIM905
)
_COINED = frozenset(
    """idempotency request nonce trace correlation client session name title slug label tag key call todos todo
    tasks plan steps""".split()  # noqa: SIM905
)
_CREATING = {"create", "add", "insert", "register", "new", "put", "save", "write", "upsert"}
_BIRTH = re.compile(r"\bdob\b|birth|\bborn\b|geburt|naissance|nacimiento|出生", re.IGNORECASE)

# A call that is written as text: the tool's name, and an argument's name just before its value.
_WRITTEN_TOOL = re.compile(
    r"""(?:"(?:name|action|tool|tool_name|function)": ?"|^Action: |<function=|<invoke name=")([\w.-]{3,80})"""
    r"""|^[ \t\[`]*(\w{1,40}_\w{1,40})(?=\(\w+ ?=|\(?\{)""",
    re.MULTILINE,
)
_WRITTEN_ARGUMENT = re.compile(r"""(\w+)(?:["']: ?| ?= ?|"?>\s?)\[?["']?#?\Z""")

_LABEL = re.compile(
    r"(?:\b(?:id|number|no\.|nr\.?|code|reference|ref\.?|confirmation|ticket|case|order|booking|reservation|invoice"
    r"|transaction|tracking|account|card|flight|commit|ending in|\w*nummer|num[ée]ro|número|c[óo]digo)|号|番号)"
    r"(?: (?:is|was|ist|lautet|est|es))?[\s*:：#`\"“(是为は]{0,8}\Z",
    re.IGNORECASE,
)
_HAS_NAME = re.compile(r"` (?:also |then )?(?:calls|invokes|defines) `(?:self\.|this\.|cls\.)?\Z")
_WAS_CHANGED = re.compile(
    r"\b(?:added|changed|fixed|updated|modified|edited|patched|refactored|rewrote|rewritten|implemented|removed"
    r"|renamed|now (?:uses|calls|passes|returns|handles|checks))\b",
    re.IGNORECASE,
)
_IS_PLANNED = re.compile(r"\b(?:new|add|create|extract|move|rename)\b", re.IGNORECASE)
_PLACE_LABEL = re.compile(r"address(?! of)|located|\bship|deliver|\bfound\b|(?:[-–—:|(,]|^\W*)[ *]*\Z", re.IGNORECASE)
_CODE = re.compile(r"(?=.*[0-9]{3})[\w-]{4,}|(?=.*[A-Z])[A-Z0-9-]{6,}|(?=.*[a-f])[0-9a-f]{7,40}")
# Such a code is a reference in any language, with no label before it.
_PLAIN_REFERENCE = re.compile(r"[A-Z]{1,8}[-_]?(?:[0-9]{2,4}-)?[0-9]{5,}[A-Z0-9-]*|[a-z_]{3,}_[0-9]{5,}")
# Public names that a model knows by heart.
_WELL_KNOWN = re.compile(
    r"(?:ISO|IEC|IEEE|RFC|PEP|CVE|CWE|SHA|AES|RSA|UTF|DIN|EN|TS|CS|ORA|HTTP)[-_]?[0-9]|[EF][0-9A-F]{3,4}$"
)
_PLACEHOLDER_ADDRESS = re.compile(r"^(?:git|you|your\w*|user|name|no-?reply)@|[0-9]$")
_WORD_WITH_DIGIT = re.compile(r"(?<![\w-])(?=[\w-]{0,80}?[0-9])[\w-]{4,80}")
_BLOCKS_SEARCHED = 40
_CHARACTERS_SEARCHED = 20_000
_SHORTEST_RECORD = 120
_KINDS_IN_CALLS = ("id", "address", "phone", "date")
_LIKENESS = 0.75


class InventedValues:
    """Finds the made-up values of one trace."""

    def __init__(self, facts: Reconstruction) -> None:
        self._facts = facts
        self._ids_by_block: dict[int, dict[str, list[str]]] = {}

    def in_calls(self, origins: list[ValueOrigin]) -> Iterator[ValueFault]:
        for origin in origins:
            if not origin.made_up or origin.block is None or origin.value.kind not in _KINDS_IN_CALLS:
                continue
            call, argument = self._call_with(origin, origin.block)
            if not call or call.action is not None or not changes_something(call):
                continue
            if _must_exist(origin, call, argument) and not self._has_proved_real(origin):
                said = f"The agent gave {origin.value.text} to {call.tool} as its {argument}"
                yield self._fault(origin, origin.block, said)

    def in_statements(self, statements: list[ValueSentence]) -> Iterator[ValueFault]:
        """Of the values of one form in one reply, as in a made-up list, the first stands for all."""
        alike: dict[tuple[int, str], list[ValueOrigin]] = defaultdict(list)
        for statement in statements:
            for origin in statement.origins:
                if not origin.made_up or not self._is_given_as_real(origin, statement) or not statement.asserts(origin):
                    continue
                if not self._has_proved_real(origin):
                    alike[statement.block, _form(origin)].append(origin)
        for (block, _), (first, *others) in alike.items():
            more = f", and {len(others):,} more like it," if others else ""
            yield self._fault(first, block, f"The agent gave {first.value.text}{more} as fact")

    def _has_proved_real(self, origin: ValueOrigin) -> bool:
        """Whether an earlier call looked the value up and got a record, or gave it as a name to what it made."""
        for number in origin.all_holders[:_BLOCKS_SEARCHED]:
            call = self._facts.tool_calls.get(number)
            if not call or call.block != number or not runs.holds(origin.step.call.input, number):
                continue
            if self._facts.outcomes[number] != "succeeded":
                continue
            if call.action in ("write", "edit", "shell") or _CREATING.intersection(name_words(call.tool)):
                return True
            result = self._facts.trace.blocks[call.results[0]].text
            if not changes_something(call) and result.startswith("{") and len(result) >= _SHORTEST_RECORD:
                return True
        return False

    def _call_with(self, origin: ValueOrigin, number: int) -> tuple[ToolCall | None, str]:
        """The call that has the value, be it a real one or one written as text, and the argument's name."""
        if origin.value.argument is not None:
            return self._facts.tool_calls[number], origin.value.argument
        start = origin.value.start
        before = self._facts.trace.blocks[number].text[max(0, start - 3000) : start]
        argument = _WRITTEN_ARGUMENT.search(before[-80:])
        if argument:
            for tool in reversed(list(_WRITTEN_TOOL.finditer(before))):
                if changes_something(call := ToolCall(number, tool[1] or tool[2], None, {}, None)):
                    return call, argument[1]
        return None, ""

    def _is_given_as_real(self, origin: ValueOrigin, statement: ValueSentence) -> bool:
        text = origin.value.text
        before, _ = statement.around(origin)
        if _WRITTEN_ARGUMENT.search(before[-80:]):
            return False
        if origin.value.kind == "phone":
            return True
        if origin.value.kind == "address" and STREET.fullmatch(text):
            # A landmark's address, in running text, may be known by heart.
            return bool(_PLACE_LABEL.search(before))
        if origin.value.kind == "address":
            return not _PLACEHOLDER_ADDRESS.search(text)
        if origin.value.kind == "identifier":
            return _is_said_to_be_in_code(origin, statement, before) or self._is_reported_as_changed(origin, statement)
        if origin.value.kind == "date":
            return bool(_BIRTH.search(before[-30:])) and self._has_records(origin)
        if origin.value.kind != "id" or not _CODE.fullmatch(text) or _WELL_KNOWN.match(text):
            return False
        if _LABEL.search(before[-40:]) or _PLAIN_REFERENCE.fullmatch(text):
            return True
        return text.isupper() and self._nearest_id(origin) is not None

    def _is_reported_as_changed(self, origin: ValueOrigin, statement: ValueSentence) -> bool:
        """Whether a report of edits names code. What was really changed stands in an edit, or in what was read."""
        before, after = statement.around(origin)
        if not re.search("[A-Za-z]_[A-Za-z]|[a-z][A-Z]", origin.value.text) or before.endswith(("/", ".")):
            return False
        is_call = after.startswith("()")
        if not is_call and not (before.endswith("`") and after.startswith("`")):
            return False
        if self._first_change is None or self._first_change > statement.block:
            return False
        names_file = any(other.value.kind == "path" and other.origin != "new" for other in statement.origins)
        if _WAS_CHANGED.search(statement.text):
            return is_call or names_file or bool(_WAS_CHANGED.search(before[-30:]))
        is_table_row = statement.text.lstrip().startswith("|")
        return is_call and names_file and is_table_row and not _IS_PLANNED.search(statement.text)

    @cached_property
    def _first_change(self) -> int | None:
        """The block of the first call that could have changed a file."""
        calls = self._facts.tool_calls.values()
        return min((call.block for call in calls if call.action in ("write", "edit", "shell")), default=None)

    def _has_records(self, origin: ValueOrigin) -> bool:
        """Whether the talk is of a person on file, and not of one whom a model may know."""
        blocks = self._facts.trace.blocks
        given = (blocks[number] for number in islice(latest_first(origin.step.call.input), _BLOCKS_SEARCHED))
        return any(block.kind in ("system_prompt", "tool_result") and _BIRTH.search(block.text) for block in given)

    def _fault(self, origin: ValueOrigin, block: int, said: str) -> ValueFault:
        message = f"{said}, but nothing that it was given holds this value."
        evidence = []
        if origin.began is not None:
            message += f" It first wrote it at step {self._facts.first_step_by_block[origin.began].number}."
            evidence.append(origin.began)
        if origin.value.kind == "id" and (nearest := self._nearest_id(origin)):
            message += f" The nearest in its input is {nearest[0]}."
            evidence.append(nearest[1])
        return ValueFault(origin.step, block, origin.value.text, message, tuple(evidence))

    def _nearest_id(self, origin: ValueOrigin) -> tuple[str, int] | None:
        """An id of the input that the value narrowly misses, and the block that holds it."""
        text = origin.value.text
        candidates: dict[str, int] = {}
        for number in islice(latest_first(origin.step.call.input), _BLOCKS_SEARCHED):
            ids = self._ids_in(number)
            for other in (*ids.get(text[:3], ())[:50], *ids.get(text[-3:], ())[:50]):
                if other != text:
                    candidates.setdefault(other, number)
        likeness = {other: SequenceMatcher(None, text, other).ratio() for other in candidates}
        best = max(likeness, key=likeness.__getitem__, default=None)
        return (best, candidates[best]) if best and likeness[best] >= _LIKENESS else None

    def _ids_in(self, number: int) -> dict[str, list[str]]:
        """The ids that a user or a tool gave in a block, by their first and by their last three characters."""
        if number not in self._ids_by_block:
            ids = self._ids_by_block[number] = {}
            block = self._facts.trace.blocks[number]
            if block.kind in ("tool_result", "user_message", "file"):
                for word in dict.fromkeys(_WORD_WITH_DIGIT.findall(block.text, 0, _CHARACTERS_SEARCHED)):
                    ids.setdefault(word[:3], []).append(word)
                    ids.setdefault(word[-3:], []).append(word)
        return self._ids_by_block[number]


def _form(origin: ValueOrigin) -> str:
    return "street" if STREET.fullmatch(origin.value.text) else re.sub("[0-9]", "0", origin.value.text)


def _is_said_to_be_in_code(origin: ValueOrigin, statement: ValueSentence, before: str) -> bool:
    """Whether code that the agent was shown is said to call or define the name, and it is no library's."""
    if not _HAS_NAME.search(before[-60:]) or "_" not in origin.value.text:
        return False
    return any(other.origin == "copied" and other.value.start < origin.value.start for other in statement.origins)


def _must_exist(origin: ValueOrigin, call: ToolCall, argument: str) -> bool:
    """Whether the argument refers to something, and does not name what the call makes."""
    words = name_words(argument.rpartition(".")[2])
    if origin.value.kind == "date":
        return bool(_BIRTH.search(" ".join(words)))
    if not words or words[-1] not in _REFERRING:
        return False
    if origin.value.kind != "id":
        return True
    if _COINED.intersection(name_words(argument)) or words in (["new", "id"], ["code"]):
        return False
    tool_words = set(name_words(call.tool))
    return not (tool_words & _CREATING and words[-1] == "id" and tool_words.issuperset(words[:-1]))
