"""Gives a claim its verdict, from what its call's input held. Where the trace cannot decide, it is `unknown`."""

import re
from collections.abc import Callable
from dataclasses import dataclass
from fnmatch import fnmatchcase
from functools import cache
from typing import Literal

from inview.models.analyses.audit.claims import Claim
from inview.models.analyses.audit.hearsay import Hearsay
from inview.models.analyses.audit.quotations import is_quoted_from
from inview.models.context.deliveries.delivery import Delivery, How, is_whole
from inview.models.context.residency import Residency
from inview.models.context.steps import Step
from inview.models.context.text.names import NameIndex, canonical, short
from inview.models.context.text.terms import Terms
from inview.models.context.tools.calls import ToolCall
from inview.models.facts import runs
from inview.models.facts.lines import merged, uncovered
from inview.models.facts.trace import Lines, Trace

Verdict = Literal["misquoted", "partial", "supported", "secondhand", "unknown", "evicted", "unread"]

_LOADED_UNLOGGED = re.compile(
    r"(?:^|/)(?:(?:CLAUDE|AGENTS|GEMINI|MEMORY)(?:\.local)?\.md|\.claude/rules/.*|\.cursorrules)$"
)
# A citation often points a little before or after the lines that it means.
_LINE_SLACK = 3


@dataclass(frozen=True, slots=True)
class Judgement:
    claim: Claim
    step: Step
    block: int
    artifact: str
    verdict: Verdict
    reason: str
    evidence: tuple[int, ...] = ()
    """What the model did have of the artifact."""


Ruling = tuple[Verdict, str, list[int]]


class Judge:
    def __init__(
        self, trace: Trace, deliveries: list[Delivery], residency: Residency, calls: dict[int, ToolCall]
    ) -> None:
        self.trace, self.residency, self.calls = trace, residency, calls
        self.hearsay = Hearsay(trace, calls)
        self.terms = cache(lambda number: Terms.of(trace.blocks[number].text))
        self.patterns = [delivery for delivery in deliveries if re.search(r"[*{]", delivery.artifact)]
        self.index = NameIndex[list[Delivery]]()
        for delivery in deliveries:
            self.index.setdefault(delivery.artifact, []).append(delivery)
        attributed = {delivery.block for delivery in deliveries if delivery.has_content}
        self.unattributed = [
            n
            for n, call in calls.items()
            if n in call.results and call.action in ("shell", None) and n not in attributed
        ]
        self.sealed = [
            n for n, block in enumerate(trace.blocks) if block.opaque and block.kind in ("summary", "task", "report")
        ]

    def judge(self, claim: Claim, step: Step, block: int) -> Judgement:
        case = _Case(self, claim, step, block)
        verdict, reason, evidence = case.ruling()
        if verdict not in ("supported", "unknown") and step.call.fidelity in ("partial", "usage_only"):
            verdict, reason = "unknown", "The log lacks part of this call's history."
        elif verdict not in ("supported", "unknown", "secondhand") and len(case.rivals) > 1:
            verdict, reason = "unknown", f"The name fits {len(case.rivals)} artifacts."
        elif verdict not in ("supported", "unknown") and not claim.firm and (verdict != "secondhand" or claim.confined):
            verdict, reason = "unknown", "The sentence does not clearly assert the artifact's content."
        artifact = short(case.rivals[0] if len(case.rivals) == 1 else case.name, self.trace.project)
        return Judgement(claim, step, block, artifact, verdict, reason, tuple(dict.fromkeys(evidence)))


class _Case:
    def __init__(self, judge: Judge, claim: Claim, step: Step, block: int) -> None:
        self.judge, self.claim, self.step = judge, claim, step
        self.blocks, self.claimed = judge.trace.blocks, Terms.of(claim.said)
        self.name = short(canonical(claim.name), judge.trace.project)
        # A server-side result counts for the text after it. The agent knows its own write as it speaks.
        own = (n for n in runs.members(step.call.output) if n < block or self.blocks[n].kind == "tool_call")
        self.held = step.call.input + runs.of(own)
        fitting = judge.index.fitting(self.name)
        known = [d for found in fitting.values() for d in found if self.holds(d.block) or self.had(d.block)]
        self.resident = [delivery for delivery in known if self.holds(delivery.block)]
        self.gone = [delivery for delivery in known if not self.holds(delivery.block)]
        self.rivals = _distinct([delivery.artifact for delivery in known if delivery.has_content])

    def holds(self, number: int) -> bool:
        return runs.holds(self.held, number)

    def had(self, number: int) -> bool:
        first = self.judge.residency.first_step(self.step.call.agent, number)
        return first is not None and first < self.step.number

    def ruling(self) -> Ruling:
        if content := [delivery for delivery in self.resident if delivery.has_content]:
            return self._with_content(content)
        tests: tuple[Callable[[], Ruling | None], ...] = (
            self._searched,
            self._secondhand,
            self._unknown,
            self._evicted,
        )
        return next(filter(None, (test() for test in tests)), None) or self._unread()

    def _with_content(self, content: list[Delivery]) -> Ruling:
        claim, evidence = self.claim, [delivery.block for delivery in reversed(content)]
        texts = [self.blocks[number].text for number in evidence]
        if is_whole(content):
            wrong = next((quote for quote in claim.quotations if not is_quoted_from(quote, texts)), None)
            altered = any(delivery.changes and not delivery.has_content for delivery in self.resident)
            if wrong and (altered or any(self.blocks[number].opaque for number in evidence)):
                return "unknown", "The log does not show the text that was quoted from.", evidence
            if wrong:
                return "misquoted", "The whole of it was in the input, and the quoted words are not in it.", evidence
            return "supported", "The whole of it was in the input.", evidence
        held = _described(content)
        if claim.confined or any(delivery.may_be_whole for delivery in content):
            return "supported", f"The input held {held}.", evidence
        if claim.lines:
            beyond = self._beyond(content) and not any(
                self.claimed.identifiers & self.judge.terms(n).identifiers - _numbers(claim.lines) for n in evidence
            )
            if beyond:
                return "partial", f"It cites line {claim.lines[0][0]}, and the input held only {held}.", evidence
        elif claim.of_all and (claim.of_reading or not self._searches()):
            return "partial", f"The claim is about all of it, and the input held only {held}.", evidence
        elif claim.of_absence and not self._searches():
            return "partial", f"The claim is of an absence, and the input held only {held}.", evidence
        return "supported", f"The input held {held}.", evidence

    def _beyond(self, content: list[Delivery]) -> bool:
        """Line numbers can be compared only if every part has them and no edit has moved them."""
        if not all(delivery.lines for delivery in content) or any(d.changes for d in self.resident + self.gone):
            return False
        first, last = self.claim.lines[0]
        near = ((first - _LINE_SLACK, last + _LINE_SLACK),)
        return first > 1 and uncovered(near, merged(*(delivery.lines for delivery in content))) == near

    def _matching(self) -> list[Delivery]:
        """Resident output of programs that were run on the artifact, by name or by pattern."""
        rooted = canonical(self.rivals[0] if self.rivals else self.name, self.judge.trace.project)
        bare = "/" not in self.name and not self.rivals

        def covers(pattern: str) -> bool:
            pattern = re.sub(r"\{[^{}]*\}", "*", pattern)
            return fnmatchcase(rooted, pattern) or (bare and fnmatchcase(self.name, pattern.rpartition("/")[2]))

        patterns = [
            delivery for delivery in self.judge.patterns if self.holds(delivery.block) and covers(delivery.artifact)
        ]
        return [delivery for delivery in self.resident if delivery.extent == "derived"] + patterns

    def _searches(self) -> list[int]:
        """Searches of the artifact for something that the claim speaks of."""
        end = self.name.rpartition("/")[2]
        wanted = {term[:5] for term in self.claimed.words | self.claimed.identifiers}
        return [
            delivery.block
            for delivery in self._matching()
            if delivery.how is How.SEARCH and delivery.asked is not None
            if any(term in self.blocks[delivery.asked].text.replace(end, "").lower() for term in wanted)
        ]

    def _searched(self) -> Ruling | None:
        found = self._searches() if self.claim.of_absence else []
        return ("supported", "A search of it, which found nothing, was in the input.", found) if found else None

    def _secondhand(self) -> Ruling | None:
        if digests := [delivery.block for delivery in self.resident if delivery.extent == "digest"]:
            return "secondhand", "The input held a digest of it, and not its content.", digests
        hearsay = self.judge.hearsay
        cited = _numbers(self.claim.lines)
        sources = [
            n
            for n in reversed(hearsay.naming(self.name))
            if self.holds(n) and hearsay.states(n, self.name, self.claimed, cited)
        ]
        if not sources:
            return None
        call = self.judge.calls.get(sources[0])
        kind = "report" if call and call.action == "delegate" else self.blocks[sources[0]].kind.replace("_", " ")
        reason = f"Its content was not in the input; a {kind} there says some of this about it."
        witnessed, saw = self._witnessed(sources[0])
        return "secondhand", reason + witnessed, sources[:3] + saw

    def _witnessed(self, report: int) -> tuple[str, list[int]]:
        """What the agent that wrote a report itself had of the artifact."""
        author = self.blocks[report].author
        if author == self.step.call.agent or author not in {agent.id for agent in self.judge.trace.agents}:
            return "", []
        fitting = (delivery for found in self.judge.index.fitting(self.name).values() for delivery in found)
        content = [d for d in fitting if d.has_content and self.judge.residency.stays(author or "", d.block)]
        had = "none of it" if not content else "the whole of it" if is_whole(content) else _described(content)
        return f" Its author had {had}.", [delivery.block for delivery in content[:5]]

    def _unknown(self) -> Ruling | None:
        if "system" in self.step.call.unrecorded and _LOADED_UNLOGGED.search(self.name):
            return "unknown", "The harness loads such files without logging them.", []
        for sealed in filter(self.holds, self.judge.sealed):
            if (
                self.blocks[sealed].kind != "summary"
                or self.gone
                or any(map(self.had, self.judge.hearsay.naming(self.name)))
            ):
                return "unknown", "Text that cannot be read may have told of it.", [sealed]
        for delivery in self._matching():
            if delivery.how is not How.SEARCH and ("*" not in delivery.artifact or self._tells(delivery.block)):
                return (
                    "unknown",
                    "A program was run on it, and its output may have told of the content.",
                    [delivery.block],
                )
        if showing := [n for n in self.judge.hearsay.naming(self.name) if self.holds(n) and self._shows_some(n)]:
            return "unknown", "A traceback or a record in the input shows some of it.", showing[-3:]
        if len(self.claimed.identifiers) > 1:
            for number in filter(self.holds, self.judge.unattributed):
                if (
                    self.claimed.identifiers <= self.judge.terms(number).identifiers
                    and self.claimed.share_in(self.judge.terms(number)) > 0.5
                ):
                    return "unknown", "Output that names no file holds what is claimed.", [number]
        return None

    def _shows_some(self, number: int) -> bool:
        """A frame of a traceback prints a line of its file, and one record can hold another under its id."""
        end, text = re.escape(self.name.rpartition("/")[2]), self.blocks[number].text
        if re.search(rf'{end}(?:", line [0-9]++|:[0-9]++: in )[^\n]{{0,200}}\n {{4}}', text):
            return True
        found = [delivery for fitting in self.judge.index.fitting(self.name).values() for delivery in fitting]
        is_record = any(d.is_id for d in found) and not any(d.block == number for d in found)
        return is_record and bool(re.search(rf'"{end}": ?\{{|_id": ?"{end}"', text))

    def _tells(self, number: int) -> bool:
        terms = self.judge.terms(number)
        return self.claimed.partly_stated_by(terms) and _numbers(self.claim.lines) <= terms.identifiers

    def _evicted(self) -> Ruling | None:
        gone = [delivery.block for delivery in self.gone if delivery.has_content or delivery.extent == "digest"]
        if not gone:
            return None
        stays = (stay for number in gone for stay in self.judge.residency.stays(self.step.call.agent, number))
        last = max(last for _, last in stays if last < self.step.number)
        return "evicted", f"It was last in the input at step {last}, and had left by this call.", gone[::-1]

    def _unread(self) -> Ruling:
        tried = [delivery for delivery in self.resident + self.gone if delivery.extent == "nothing"]
        named = [n for n in self.judge.hearsay.naming(self.name) if self.holds(n) or self.had(n)]
        evidence = [delivery.block for delivery in tried] + named[-3:]
        if tried and tried[-1].block != tried[-1].asked:
            return "unread", f"Nothing of it was ever delivered to this agent: it got only {tried[-1].how}.", evidence
        made_later = any(
            d.how is How.OWN_WRITE for found in self.judge.index.fitting(self.name).values() for d in found
        )
        if not named and (made_later or self.claim.may_propose):
            return "unknown", "Nothing had named it, so it may be a file that the agent proposes to make.", []
        had = "only its name" if named else "not even its name"
        return "unread", f"Nothing of it had been delivered to this agent, whose input held {had}.", evidence


def _numbers(lines: Lines) -> frozenset[str]:
    return frozenset(str(number) for pair in lines for number in pair)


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
    return f"{count:,} {f'of its {total:,} ' if total else ''}line{'s' * (count > 1 or bool(total))} ({hows})"
