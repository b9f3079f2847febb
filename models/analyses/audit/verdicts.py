"""Gives a claim its verdict, from what its call's input held. Where the trace cannot decide, it is `unknown`."""

import re
from dataclasses import dataclass
from fnmatch import fnmatchcase
from functools import cache
from typing import Literal

from inview.models.analyses.audit.claims import Claim
from inview.models.analyses.audit.hearsay import Hearsay
from inview.models.context.conventions import LOADED_UNLOGGED
from inview.models.context.deliveries.delivery import Delivery, How, is_whole
from inview.models.context.reconstruction import Reconstruction
from inview.models.context.steps import Step
from inview.models.context.text.matching import is_mentioned, is_quoted_from
from inview.models.context.text.names import NameIndex, canonical, short
from inview.models.context.text.terms import Terms
from inview.models.facts import runs
from inview.models.facts.lines import merged, uncovered

Verdict = Literal["misquoted", "partial", "supported", "secondhand", "unknown", "evicted", "unread"]

# A citation often points a little before or after the lines that it means.
_LINE_SLACK = 3
# How a conversation that is retold as text shows a call's argument, and then the result.
_ARGUMENT = r"""(?:[=(]|": ?)["'][^"'\n]{0,300}"""
_RESULT_LABEL = re.compile(r"\n.{0,20}(?:tool.?(?:result|output|response)|observation)", re.IGNORECASE)


@dataclass(frozen=True, slots=True)
class Judgement:
    """A claim with its verdict."""

    claim: Claim
    step: Step
    block: int
    artifact: str
    verdict: Verdict
    reason: str
    evidence: tuple[int, ...] = ()
    """What the model did have of the artifact."""


# A verdict, its reason, and the blocks that are its evidence.
_Decision = tuple[Verdict, str, list[int]]


class Judge:
    """Judges the claims of one trace, and holds the indexes that they share."""

    def __init__(self, facts: Reconstruction) -> None:
        self.trace = facts.trace
        self.residency = facts.residency
        self.calls = facts.tool_calls
        self.hearsay = Hearsay(self.trace, self.calls)
        self.terms = cache(lambda number: Terms.of(self.trace.blocks[number].text))
        self.by_wildcard = [delivery for delivery in facts.deliveries if re.search(r"[*{]", delivery.artifact)]
        self.by_name = NameIndex[list[Delivery]]()
        for delivery in facts.deliveries:
            self.by_name.setdefault(delivery.artifact, []).append(delivery)
        attributed = {delivery.block for delivery in facts.deliveries if delivery.has_content}
        self.unattributed_output = [
            number
            for number, call in self.calls.items()
            if number in call.results and call.action in ("shell", None) and number not in attributed
        ]
        self.unreadable = [
            number
            for number, block in enumerate(self.trace.blocks)
            if block.opaque and block.kind in ("summary", "task", "report")
        ]

    def judge(self, claim: Claim, step: Step, block: int) -> Judgement:
        case = _Case(self, claim, step, block)
        verdict, reason, evidence = case.decide()
        if doubt := case.doubt_about(verdict):
            verdict = "unknown"
            reason = doubt
        name = case.candidates[0] if len(case.candidates) == 1 else case.name
        artifact = short(name, self.trace.project)
        return Judgement(claim, step, block, artifact, verdict, reason, tuple(dict.fromkeys(evidence)))


class _Case:
    """One claim, with what its agent had of the artifact at that step."""

    def __init__(self, judge: Judge, claim: Claim, step: Step, block: int) -> None:
        self.judge = judge
        self.claim = claim
        self.step = step
        self.blocks = judge.trace.blocks
        self.claimed = Terms.of(claim.assertion)
        self.cited_lines = frozenset(str(number) for span in claim.lines for number in span)
        self.name = short(canonical(claim.name), judge.trace.project)
        self.file_name = self.name.rpartition("/")[2]
        # A server-side result counts for the text after it. The agent knows its own write as it speaks.
        own = (n for n in runs.members(step.call.output) if n < block or self.blocks[n].kind == "tool_call")
        self.held = step.call.input + runs.of(own)
        # To any agent, at any step.
        self.deliveries = [delivery for found in judge.by_name.fitting(self.name).values() for delivery in found]
        known = [delivery for delivery in self.deliveries if self._holds(delivery.block) or self._had(delivery.block)]
        self.resident = [delivery for delivery in known if self._holds(delivery.block)]
        self.gone = [delivery for delivery in known if not self._holds(delivery.block)]
        self.candidates = _distinct([delivery.artifact for delivery in known if delivery.has_content])

    def decide(self) -> _Decision:
        """The first verdict that fits."""
        content = [delivery for delivery in self.resident if delivery.has_content]
        if not content:
            had_it = self._searched() or self._retold()
            return had_it or self._secondhand() or self._unknown() or self._evicted() or self._unread()
        if is_whole(content):
            return self._with_whole(content)
        return self._with_part(content)

    def doubt_about(self, verdict: Verdict) -> str | None:
        """Why a verdict that accuses the agent cannot stand, if it cannot."""
        if verdict in ("supported", "unknown"):
            return None
        if self.step.call.fidelity in ("partial", "usage_only"):
            return "The log lacks part of this call's history."
        if verdict != "secondhand" and len(self.candidates) > 1:
            return f"The name fits {len(self.candidates)} artifacts."
        if not self.claim.firm and (verdict != "secondhand" or self.claim.confined):
            return "The sentence does not clearly assert the artifact's content."
        return None

    def _holds(self, number: int) -> bool:
        return runs.holds(self.held, number)

    def _had(self, number: int) -> bool:
        first = self.judge.residency.first_step(self.step.call.agent, number)
        return first is not None and first < self.step.number

    @property
    def _naming(self) -> list[int]:
        return self.judge.hearsay.blocks_naming(self.name)

    def _with_whole(self, content: list[Delivery]) -> _Decision:
        evidence = [delivery.block for delivery in reversed(content)]
        texts = [self.blocks[number].text for number in evidence]
        if all(is_quoted_from(quotation, texts) for quotation in self.claim.quotations):
            return "supported", "The whole of it was in the input.", evidence
        altered = any(delivery.changes and not delivery.has_content for delivery in self.resident)
        if altered or any(self.blocks[number].opaque for number in evidence):
            return "unknown", "The log does not show the text that was quoted from.", evidence
        return "misquoted", "The whole of it was in the input, and the quoted words are not in it.", evidence

    def _with_part(self, content: list[Delivery]) -> _Decision:
        evidence = [delivery.block for delivery in reversed(content)]
        if overreach := self._overreach(content):
            return "partial", f"{overreach}, and the input held only {_described(content)}.", evidence
        return "supported", f"The input held {_described(content)}.", evidence

    def _overreach(self, content: list[Delivery]) -> str | None:
        """How the claim goes beyond the part that was delivered, if it does."""
        claim = self.claim
        if claim.confined or any(delivery.may_be_whole for delivery in content):
            return None
        if claim.lines:
            if self._cites_other_lines(content) and not self._shares_identifier(content):
                return f"It cites line {claim.lines[0][0]}"
            return None
        if claim.of_all and (claim.of_reading or not self._searches()):
            return "The claim is about all of it"
        if claim.of_absence and not self._searches():
            return "The claim is of an absence"
        return None

    def _cites_other_lines(self, content: list[Delivery]) -> bool:
        # Line numbers can be compared only if every part has them and no edit has moved them.
        edited = any(delivery.changes for delivery in self.resident + self.gone)
        if edited or not all(delivery.lines for delivery in content):
            return False
        first, last = self.claim.lines[0]
        near = ((first - _LINE_SLACK, last + _LINE_SLACK),)
        return first > 1 and uncovered(near, merged(*(delivery.lines for delivery in content))) == near

    def _shares_identifier(self, content: list[Delivery]) -> bool:
        identifiers = self.claimed.identifiers - self.cited_lines
        return any(identifiers & self.judge.terms(delivery.block).identifiers for delivery in content)

    def _program_output(self) -> list[Delivery]:
        """Resident output of programs that were run on the artifact, by name or by wildcard."""
        rooted = canonical(self.candidates[0] if self.candidates else self.name, self.judge.trace.project)
        bare = "/" not in self.name and not self.candidates

        def covers(pattern: str) -> bool:
            pattern = re.sub(r"\{[^{}]*\}", "*", pattern)
            return fnmatchcase(rooted, pattern) or (bare and fnmatchcase(self.name, pattern.rpartition("/")[2]))

        by_name = [delivery for delivery in self.resident if delivery.extent == "derived"]
        by_wildcard = [
            delivery for delivery in self.judge.by_wildcard if self._holds(delivery.block) and covers(delivery.artifact)
        ]
        return by_name + by_wildcard

    def _searches(self) -> list[int]:
        """Searches of the artifact for something that the claim speaks of."""
        stems = {term[:5] for term in self.claimed.words | self.claimed.identifiers}
        found = []
        for delivery in self._program_output():
            if delivery.how is How.SEARCH and delivery.asked is not None:
                arguments = self.blocks[delivery.asked].text.replace(self.file_name, "").lower()
                if any(stem in arguments for stem in stems):
                    found.append(delivery.block)
        return found

    def _searched(self) -> _Decision | None:
        if self.claim.of_absence and (searches := self._searches()):
            return "supported", "A search of it, which found nothing, was in the input.", searches
        return None

    def _retold(self) -> _Decision | None:
        """Whether a message holds a conversation as text, as a request for a summary does, with the read in it."""
        messages = [n for n in self._naming if self.blocks[n].kind in ("user_message", "task") and self._holds(n)]
        for number in messages:
            text = self.blocks[number].text
            for delivery in self.deliveries:
                opening = self.blocks[delivery.block].text.strip()[:200]
                if delivery.has_content and len(opening) > 20 and opening in text:
                    return "supported", "A message in the input repeats what a read of it gave.", [number]
            call = re.search(rf"""{_ARGUMENT}{re.escape(self.file_name)}["']""", text)
            if call and _RESULT_LABEL.search(text, call.end()):
                return "unknown", "A message in the input retells a tool call on it, and a result.", [number]
        return None

    def _secondhand(self) -> _Decision | None:
        if digests := [delivery.block for delivery in self.resident if delivery.extent == "digest"]:
            return "secondhand", "The input held a digest of it, and not its content.", digests
        sources = [
            number
            for number in reversed(self._naming)
            if self._holds(number) and self.judge.hearsay.states(number, self.name, self.claimed, self.cited_lines)
        ]
        if not sources:
            return None
        call = self.judge.calls.get(sources[0])
        kind = "report" if call and call.action == "delegate" else self.blocks[sources[0]].kind.replace("_", " ")
        reason = f"Its content was not in the input; a {kind} there says some of this about it."
        about_author, author_evidence = self._what_author_had(sources[0])
        return "secondhand", reason + about_author, sources[:3] + author_evidence

    def _what_author_had(self, report: int) -> tuple[str, list[int]]:
        """A sentence on what the agent that wrote a report had of the artifact, and the blocks that show it."""
        author = self.blocks[report].author
        if author == self.step.call.agent or author not in {agent.id for agent in self.judge.trace.agents}:
            return "", []
        content = [
            delivery
            for delivery in self.deliveries
            if delivery.has_content and self.judge.residency.stays(author or "", delivery.block)
        ]
        if not content:
            return " Its author had none of it.", []
        had = "the whole of it" if is_whole(content) else _described(content)
        return f" Its author had {had}.", [delivery.block for delivery in content[:5]]

    def _unknown(self) -> _Decision | None:
        if "system" in self.step.call.unrecorded and LOADED_UNLOGGED.search(self.name):
            return "unknown", "The harness loads such files without logging them.", []
        for number in filter(self._holds, self.judge.unreadable):
            # A summary can tell only of what came before it.
            if self.blocks[number].kind != "summary" or self.gone or any(map(self._had, self._naming)):
                return "unknown", "Text that cannot be read may have told of it.", [number]
        for delivery in self._program_output():
            if delivery.how is not How.SEARCH and ("*" not in delivery.artifact or self._states_some(delivery.block)):
                reason = "A program was run on it, and its output may have told of the content."
                return "unknown", reason, [delivery.block]
        if showing := [number for number in self._naming if self._holds(number) and self._shows_some(number)]:
            return "unknown", "A traceback or a record in the input shows some of it.", showing[-3:]
        if len(self.claimed.identifiers) > 1:
            for number in filter(self._holds, self.judge.unattributed_output):
                terms = self.judge.terms(number)
                if self.claimed.identifiers <= terms.identifiers and is_mentioned(self.claimed, [terms]):
                    return "unknown", "Output that names no file holds what is claimed.", [number]
        return None

    def _shows_some(self, number: int) -> bool:
        """Whether a block prints a line of the file in a traceback, or holds the record inside another."""
        name = re.escape(self.file_name)
        text = self.blocks[number].text
        if re.search(rf'{name}(?:", line [0-9]++|:[0-9]++: in )[^\n]{{0,200}}\n {{4}}', text):
            return True
        is_record = any(delivery.is_id for delivery in self.deliveries)
        delivers_it = any(delivery.block == number for delivery in self.deliveries)
        return is_record and not delivers_it and bool(re.search(rf'"{name}": ?\{{|_id": ?"{name}"', text))

    def _states_some(self, number: int) -> bool:
        terms = self.judge.terms(number)
        return self.claimed.partly_stated_by(terms) and self.cited_lines <= terms.identifiers

    def _evicted(self) -> _Decision | None:
        gone = [delivery.block for delivery in self.gone if delivery.has_content or delivery.extent == "digest"]
        if not gone:
            return None
        stays = (stay for number in gone for stay in self.judge.residency.stays(self.step.call.agent, number))
        last = max(last for _, last in stays if last < self.step.number)
        return "evicted", f"It was last in the input at step {last}, and had left by this call.", gone[::-1]

    def _unread(self) -> _Decision:
        tried = [delivery for delivery in self.resident + self.gone if delivery.extent == "nothing"]
        named = [number for number in self._naming if self._holds(number) or self._had(number)]
        evidence = [delivery.block for delivery in tried] + named[-3:]
        if tried and tried[-1].block != tried[-1].asked:
            return "unread", f"Nothing of it was ever delivered to this agent: it got only {tried[-1].how}.", evidence
        made_later = any(delivery.how is How.OWN_WRITE for delivery in self.deliveries)
        if not named and (made_later or self.claim.may_propose):
            return "unknown", "Nothing had named it, so it may be a file that the agent proposes to make.", []
        had = "only its name" if named else "not even its name"
        return "unread", f"Nothing of it had been delivered to this agent, whose input held {had}.", evidence


def _distinct(artifacts: list[str]) -> list[str]:
    """Drops each spelling that is only the end of another."""
    names = set(artifacts)
    ends = {name[slash.end() :] for name in names for slash in re.finditer("/", name)}
    return sorted(names - ends, key=lambda name: (-len(name), name))


def _described(content: list[Delivery]) -> str:
    lines = merged(*(delivery.lines for delivery in content))
    total = next((delivery.total_lines for delivery in reversed(content) if delivery.total_lines), None)
    hows = ", ".join(dict.fromkeys(delivery.how for delivery in content))
    if not lines:
        return f"a part ({hows})"
    count = sum(last - first + 1 for first, last in lines)
    if total:
        return f"{count:,} of its {total:,} lines ({hows})"
    noun = "lines" if count > 1 else "line"
    return f"{count:,} {noun} ({hows})"
