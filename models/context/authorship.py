"""Whose words a text is, in each block that holds it. An input also holds what the agent itself wrote."""

import re
from collections.abc import Iterable
from functools import cache
from typing import Literal

from inview.models.context.deliveries.delivery import How
from inview.models.context.reconstruction import Reconstruction
from inview.models.context.tools.outcomes import changes_something

Words = Literal["delivered", "own", "relayed", "echo"]
"""From a person, the harness or a tool; a model's response; a summary, report or task that a model wrote; or a result
that only gives the agent's words back."""

_RESPONSES = ("reply", "reasoning", "tool_call")
_GO_BETWEENS = ("summary", "report", "task")
_PRINTS_ITS_TEXT = re.compile(r"\becho\b|\bprintf?\b|<<")
_FOUND_NOTHING = re.compile(r"\bno (?:\w+ )?(?:results?|match(?:es)?|found)\b|\bnot found\b", re.IGNORECASE)


class Authorship:
    def __init__(self, facts: Reconstruction) -> None:
        self._facts = facts
        self._blocks = facts.trace.blocks
        self._own_writes = {one.block for one in facts.deliveries if one.how in (How.OWN_WRITE, How.OWN_EDIT)}
        self._echoes = cache(self._gives_arguments_back)

    def of(self, holders: Iterable[int]) -> dict[int, Words]:
        """`holders` are all the blocks that hold one text, in order."""
        found: dict[int, Words] = {}
        was_delivered = False
        written_out = False
        for number in holders:
            words = found[number] = self._words_in(number, found, written_out)
            if words == "delivered" and self._blocks[number].kind != "raw_output":
                was_delivered = True
            if number in self._own_writes and not was_delivered:
                written_out = True
        return found

    def _words_in(self, number: int, earlier: dict[int, Words], written_out: bool) -> Words:
        """`written_out` means that the agent put the text in a file before anything had delivered it."""
        block = self._blocks[number]
        if block.kind in _RESPONSES:
            return "own"
        if block.kind in _GO_BETWEENS:
            return "relayed"
        call = self._facts.tool_calls.get(number)
        if call is None or number not in call.results:
            return "delivered"
        if call.action in ("delegate", "none") and self._facts.labels[number].source != "user_input":
            return "relayed" if call.action == "delegate" else "echo"
        if written_out and call.action in ("read", "search", "shell"):
            return "echo"
        if earlier.get(call.block) != "own":
            return "delivered"
        return "echo" if self._echoes(number) else "delivered"

    def _gives_arguments_back(self, result: int) -> bool:
        """Whether a result is of a kind that repeats what its call said."""
        call = self._facts.tool_calls[result]
        printed = call.action == "shell" and _PRINTS_ITS_TEXT.search(self._blocks[call.block].text)
        failed = self._facts.outcomes[call.block] in ("failed", "refused")
        found_nothing = _FOUND_NOTHING.search(self._blocks[result].text, 0, 200)
        return bool(printed or failed or found_nothing or changes_something(call))
