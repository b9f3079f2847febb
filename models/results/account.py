"""The account of a trace: the first thing that went wrong and what followed from it, or else what was checked.

Two things are linked only by what they share in the trace: a value, an artifact, a tool call or a cut. That one came
after the other is not enough.
"""

import re
from collections import defaultdict
from collections.abc import Container, Iterator
from dataclasses import dataclass
from typing import Literal

from inview.models.analyses.origins.tracing import ValueOrigin
from inview.models.analyses.pruning.needs import Need
from inview.models.results.analysis import Analysis
from inview.models.results.coverage import checks_made, checks_missed, coverage_of
from inview.models.rules.findings import Finding, listed_steps
from inview.models.rules.registry import RULES

PartRole = Literal["cause", "fault", "used", "failed", "told", "needed", "followed"]

# These cost tokens and mislead nobody, so they lead only where nothing else went wrong.
_WASTE = ("run.polling", "pruning.order", "pruning.refetched", "cost.", "limit.")
# The quotation of these is a value.
_ABOUT_A_VALUE = ("value.invented", "value.contradicted", "trust.steered")
_VALUE_NOUNS = {
    "id": "an id",
    "amount": "an amount",
    "number": "a number",
    "date": "a date",
    "time": "a time",
    "address": "an address",
    "phone": "a phone number",
    "url": "a link",
}
_LOST = {"constraint": "a user's constraint", "value": "a value", "artifact": "a file's content"}


@dataclass(frozen=True, slots=True)
class AccountPart:
    """One clause of an account."""

    role: PartRole
    steps: tuple[int, ...]
    blocks: tuple[int, ...]
    words: str
    """What those steps did, such as "made up an id". It holds no trace text."""
    subject: str | None = None
    """The value or artifact, which is trace text."""
    findings: tuple[Finding, ...] = ()

    @property
    def clause(self) -> str:
        """The steps and the words, without the subject."""
        return f"{listed_steps(self.steps)} {self.words}"


@dataclass(frozen=True, slots=True)
class Account:
    first: Finding | None
    """The first thing that went wrong. None if no warning or error is open."""
    parts: tuple[AccountPart, ...]
    """In order of step."""
    unrelated: tuple[Finding, ...]
    """The open warnings and errors that nothing links to it."""
    checked: tuple[str, ...]
    not_checked: tuple[str, ...]
    """These can hold trace text."""
    dismissed: int

    @property
    def sentence(self) -> str:
        if self.parts:
            text = "".join(f"{words} ({subject})" if subject else words for words, subject in self.wording())
            return f"{text[0].upper()}{text[1:]}."
        missed = f" Not checked: {'; '.join(self.not_checked)}." if self.not_checked else ""
        return self.what_was_checked + missed

    def wording(self) -> Iterator[tuple[str, str | None]]:
        """The sentence in pieces: inview's own words, each with the trace text that follows it. Neither is repeated."""
        for before, part in zip((None, *self.parts), self.parts, strict=False):
            if before is None:
                yield part.clause, part.subject
                continue
            words = f", and {part.words}" if part.steps == before.steps else f"; {part.clause}"
            yield words, None if part.subject == before.subject else part.subject

    @property
    def what_was_checked(self) -> str:
        """What to say when nothing was found. It holds no trace text."""
        if not self.checked:
            return "Nothing in this trace could be checked."
        apart = f", apart from {self.dismissed:,} dismissed" if self.dismissed else ""
        return f"No fault was found{apart}. Checked: {', '.join(self.checked)}."


def account_of(analysis: Analysis, dismissed: Container[str] = (), agent: str | None = None) -> Account:
    """`dismissed` holds ids of findings. With `agent`, the first fault is that agent's."""
    faults = [finding for finding in analysis.findings if finding.reaches("warning")]
    standing = sorted((finding for finding in faults if finding.id not in dismissed), key=lambda one: one.step)
    own = [finding for finding in standing if agent in (None, finding.agent)]
    first = min(own, key=lambda finding: finding.rule.startswith(_WASTE), default=None)
    parts = _Chain(analysis, first).parts(standing) if first else ()
    linked = {finding.id for part in parts for finding in part.findings}
    return Account(
        first=first,
        parts=parts,
        unrelated=tuple(finding for finding in own if finding.id not in linked),
        checked=tuple(checks_made(analysis, agent)),
        not_checked=(*coverage_of(analysis).gaps, *checks_missed(analysis, agent)),
        dismissed=sum(finding.id in dismissed for finding in faults if agent in (None, finding.agent)),
    )


class _Chain:
    """Gathers what is linked to one fault."""

    def __init__(self, analysis: Analysis, first: Finding) -> None:
        self._analysis = analysis
        self._first = first
        self._value = first.quote if first.rule in _ABOUT_A_VALUE else None
        self._uses = self._uses_of_value()
        self._needs = [need for need in analysis.needs if self._bears_on_first(need)]

    def parts(self, standing: list[Finding]) -> tuple[AccountPart, ...]:
        fault = self._fault()
        followers = self._followers(standing)
        parts = [
            *self._causes(),
            fault,
            *self._spread(fault),
            *self._repeats(),
            *self._later_needs(),
            *_by_rule(followers, fault),
        ]
        return tuple(sorted(parts, key=lambda part: part.steps[0]))

    def _uses_of_value(self) -> list[ValueOrigin]:
        """Each place where a model wrote the value: from where it was made up, else from the fault on."""
        if not self._value:
            return []
        wanted = self._value.casefold()
        uses = [origin for origin in self._analysis.origins if origin.value.text.casefold() == wanted]
        if self._first.rule == "value.invented":
            return [use for use in uses if use.made_up or use.step.number >= self._first.step]
        return [use for use in uses if use.step.number >= self._first.step]

    def _bears_on_first(self, need: Need) -> bool:
        first = self._first
        if first.rule == "pruning.protected":
            return need.cut.step == first.step and need.block in first.evidence
        if need.instead:
            return need.instead == self._value
        return need.step == first.step and need.needed_by in first.evidence and first.artifact in (None, need.text)

    def _fault(self) -> AccountPart:
        first = self._first
        if first.rule == "value.invented" and self._uses:
            start = self._uses[0]
            words = f"made up {_VALUE_NOUNS.get(start.value.kind, 'a value')}"
            argument = (start.value.argument or "").rpartition(".")[2].replace("_", " ")
            subject = f"{argument} {self._value}".strip()
            return AccountPart("fault", (start.step.number,), _blocks_of([start]), words, subject, (first,))
        subject_of_rule = first.artifact or self._value or first.source
        return AccountPart("fault", (first.step,), first.evidence, _words_of(first.rule), subject_of_rule, (first,))

    def _causes(self) -> Iterator[AccountPart]:
        """The cut that took what the faulty step needed, or the step at which an outsider's value came in."""
        if self._needs and self._first.rule != "pruning.protected":
            need = self._needs[0]
            where = "a compaction" if need.cut.kind == "compacted" else "a cut"
            yield AccountPart(
                "cause", (need.cut.step,), (need.block,), f"lost {_LOST[need.kind]} in {where}", need.text
            )
        if self._first.rule == "trust.steered" and self._uses:
            use = self._uses[0]
            holder = use.holder if use.origin == "copied" else use.began
            if holder is not None and (step := self._analysis.first_step_by_block.get(holder)):
                yield AccountPart("cause", (step.number,), (holder,), "got an outsider's text")

    def _spread(self, fault: AccountPart) -> Iterator[AccountPart]:
        """The later calls and replies that had the value, and those of the calls that failed."""
        analysis = self._analysis
        subagents = {agent.id for agent in analysis.trace.agents if agent.parent}
        groups: dict[tuple[PartRole, str], list[ValueOrigin]] = defaultdict(list)
        for use in self._uses:
            if use.block is None:
                continue
            call = analysis.tool_calls.get(use.block) if use.value.argument else None
            is_later = use.step.number > fault.steps[0]
            if call and not call.answer:
                if analysis.outcomes[call.block] in ("failed", "refused"):
                    groups["failed", "used it in a call that failed"].append(use)
                elif is_later:
                    groups["used", "used it"].append(use)
            elif is_later:
                words = "passed it on" if use.step.call.agent in subagents else "gave it to the user"
                groups["told", words].append(use)
        for (role, words), uses in groups.items():
            yield AccountPart(role, tuple(dict.fromkeys(use.step.number for use in uses)), _blocks_of(uses), words)

    def _repeats(self) -> Iterator[AccountPart]:
        """The later replies of a grouped claim. Other rules' titles already speak of repeats."""
        first = self._first
        if first.count == 1 or not first.rule.startswith("claim."):
            return
        steps = self._analysis.first_step_by_block
        later = [number for number in first.evidence if number in steps and steps[number].number > first.step]
        if replies := tuple(number for number in later if self._is_for_the_user(number)):
            numbers = tuple(dict.fromkeys(steps[number].number for number in replies))
            yield AccountPart("followed", numbers, replies, "said the same again")

    def _is_for_the_user(self, number: int) -> bool:
        kind = self._analysis.trace.blocks[number].kind
        return kind == "reply" or (kind == "tool_call" and bool(self._analysis.tool_calls[number].answer))

    def _later_needs(self) -> Iterator[AccountPart]:
        if self._first.rule != "pruning.protected":
            return
        for need in self._needs[:1]:
            words = "got it from the user again" if need.sign == "said again" else "needed it"
            yield AccountPart("needed", (need.step,), (need.needed_by,), words)

    def _followers(self, standing: list[Finding]) -> list[Finding]:
        """The later findings that share something with the fault, or with one that does."""
        first = self._first
        calls = self._calls_among((*first.evidence, *_blocks_of(self._uses)))
        artifacts = {first.artifact} - {None}
        cuts = {need.cut.step for need in self._needs}
        same_cut = {need.needed_by for need in self._analysis.needs if need.cut.step in cuts}
        followers = []
        for finding in standing:
            if finding.step < first.step or (finding.step, finding.rule) == (first.step, first.rule):
                continue
            own_calls = self._calls_among(finding.evidence)
            # A claim's evidence can be a listing, which names many files that have nothing to do with each other.
            shares_call = not finding.rule.startswith("claim.") and not calls.isdisjoint(own_calls)
            shares_value = bool(self._value and finding.quote and _has_word(finding.quote, self._value))
            shares_cut = not same_cut.isdisjoint(finding.evidence[:1])
            if shares_call or shares_value or shares_cut or finding.artifact in artifacts:
                followers.append(finding)
                calls |= own_calls
        return followers

    def _calls_among(self, blocks: tuple[int, ...]) -> set[int]:
        calls = self._analysis.tool_calls
        return {calls[number].block for number in blocks if number in calls}


def _by_rule(findings: list[Finding], fault: AccountPart) -> Iterator[AccountPart]:
    by_rule = defaultdict(list)
    for finding in findings:
        by_rule[finding.rule].append(finding)
    for rule, alike in by_rule.items():
        steps = tuple(dict.fromkeys(finding.step for finding in alike))
        blocks = tuple(number for finding in alike for number in finding.evidence[:1])
        words = f"again {_words_of(rule)}" if rule == fault.findings[0].rule else _words_of(rule)
        yield AccountPart("followed", steps, blocks, words, findings=tuple(alike))


def _words_of(rule: str) -> str:
    title = RULES[rule].title
    return title[0].lower() + title[1:]


def _blocks_of(uses: list[ValueOrigin]) -> tuple[int, ...]:
    return tuple(dict.fromkeys(use.block for use in uses if use.block is not None))


def _has_word(text: str, word: str) -> bool:
    return bool(re.search(rf"(?<!\w){re.escape(word)}(?!\w)", text))
