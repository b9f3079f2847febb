"""Gives a claim its verdict, from what its call's input held. Where the trace cannot decide, it is `unknown`."""

import re
from collections.abc import Callable, Collection, Iterator
from dataclasses import dataclass
from functools import cached_property
from heapq import merge
from itertools import chain, islice
from typing import Literal, NamedTuple

from inview.models.analyses.audit import grammar
from inview.models.analyses.audit.claims import Claim
from inview.models.analyses.audit.holdings import latest_blocks
from inview.models.analyses.audit.records import STEM_LENGTH, Records, code_names, name_of
from inview.models.analyses.audit.wildcards import SEARCHES, PatternResults
from inview.models.context.conventions import LOADED_UNLOGGED
from inview.models.context.deliveries.delivery import Delivery, How
from inview.models.context.reconstruction import Reconstruction
from inview.models.context.steps import Step
from inview.models.context.text.matching import is_mentioned, missing_from, pieces_of
from inview.models.context.text.names import canonical, is_url, short
from inview.models.context.text.terms import Terms
from inview.models.facts import runs

Verdict = Literal["misquoted", "partial", "supported", "secondhand", "unknown", "evicted", "unread"]

# A citation often points a little before or after the lines that it means.
_LINE_SLACK = 3
_CUT = frozenset({How.CUT_READ, How.CUT_COMMAND, How.CUT_ATTACHMENT})
_OF_A_MATCH = Terms.of(grammar.OF_A_MATCH)
# A quotation is looked for in this many of the latest parts, before all of them are indexed.
_LATEST_PARTS = 4
_HISTORY_LACKING = "The log lacks part of this call's history."


@dataclass(frozen=True, slots=True)
class Judgement:
    """A claim with its verdict."""

    claim: Claim
    step: Step
    block: int
    artifact: str
    """Empty for code that is shown without its file."""
    verdict: Verdict
    reason: str
    evidence: tuple[int, ...] = ()
    """What the model did have of the artifact."""
    is_only_a_fact: bool = False
    """The verdict shows nothing that the agent should have done otherwise."""

    @property
    def is_inferred(self) -> bool:
        """The claim was read from a fence or from words for a source, which is less sure than from a name."""
        return bool(self.claim.unseen_lines or self.claim.unfetched)


class _Decision(NamedTuple):
    verdict: Verdict
    reason: str
    evidence: list[int]
    is_only_a_fact: bool = False


class Judge:
    """Judges the claims that the records were made for. One agent's claims on one name must come in order of step."""

    def __init__(self, facts: Reconstruction, records: Records) -> None:
        self._facts = facts
        self._records = records

    def judge(self, claim: Claim, step: Step, block: int, made_up: set[str], fall: int | None) -> Judgement:
        """The arguments are those of a `MadeClaim`. `judging.py` relies on what else a verdict reads."""
        if claim.unfetched:
            artifact = canonical(claim.name) if is_url(claim.name) else claim.name
            if step.call.fidelity in ("partial", "usage_only"):
                return Judgement(claim, step, block, artifact, "unknown", _HISTORY_LACKING)
            reason = f"The agent speaks as if it had consulted this. {claim.unfetched}"
            return Judgement(claim, step, block, artifact, "unread", reason)
        if claim.unseen_lines and runs.holds_any(step.call.input, self._records.pictures):
            return Judgement(claim, step, block, claim.name, "unknown", "The lines may come from an image or a PDF.")
        if not claim.name:
            return Judgement(claim, step, block, "", "unread", f"{_shows(claim)}.")
        case = _Case(self._facts, self._records, claim, step, block, made_up)
        verdict, reason, evidence, is_only_a_fact = case.after_any_fall(case.decide(), fall)
        if doubt := case.doubt_about(verdict):
            verdict = "unknown"
            reason = doubt
        name = next(iter(case.candidates)) if len(case.candidates) == 1 else case.name
        artifact = short(name, self._facts.trace.project)
        return Judgement(claim, step, block, artifact, verdict, reason, tuple(dict.fromkeys(evidence)), is_only_a_fact)


class _Case:
    """One claim, with what its agent had of the artifact at that step."""

    def __init__(
        self, facts: Reconstruction, records: Records, claim: Claim, step: Step, block: int, made_up: set[str]
    ) -> None:
        self.facts = facts
        self.records = records
        self.claim = claim
        self.step = step
        self.made_up = made_up
        self.blocks = facts.trace.blocks
        self.cited_lines = frozenset(str(number) for span in claim.lines for number in span)
        self.name = name_of(claim, facts)
        # A server-side result counts for the text after it. The agent knows its own write as it speaks.
        own = (n for n in runs.members(step.call.output) if n < block or self.blocks[n].kind == "tool_call")
        self.held = step.call.input + runs.of(own)
        self.record = records.of(self.name)
        self.holding = self.record.holding(step.call.agent)
        self.holding.move_to(step.number, self.held)
        self.resident = self.holding.resident
        self.content = self.resident.content
        self.candidates = self.holding.names

    @cached_property
    def claimed(self) -> Terms:
        return Terms.of(self.claim.assertion)

    def decide(self) -> _Decision:
        """The first verdict that fits."""
        if self.claim.unseen_lines:
            return self._with_unseen_lines()
        if not self.content.parts:
            had_it = self._searched() or self._matched() or self._retold()
            return had_it or self._secondhand() or self._unknown() or self._evicted() or self._unread()
        if self.content.is_whole:
            return self._with_whole()
        return self._with_part()

    def after_any_fall(self, decision: _Decision, fall: int | None) -> _Decision:
        """The decision, allowing that what entered before an unexplained fall in the total may be gone."""
        if fall is None or decision.verdict in ("unknown", "evicted", "unread"):
            return decision
        whole = self.content.latest_whole
        needed = [whole.block] if whole else decision.evidence
        older = [n for n in needed if (self.facts.residency.arrival(self.step, n) or fall) < fall]
        if not older:
            return decision
        doubt = f"an unexplained fall in the total at step {fall} may have removed"
        if decision.verdict == "supported" and set(decision.evidence[:1]) <= set(older):
            return _Decision("unknown", f"It had been delivered, but {doubt} it.", decision.evidence)
        return decision._replace(reason=f"{decision.reason} That is by the log: {doubt} some of this.")

    def doubt_about(self, verdict: Verdict) -> str | None:
        """Why a verdict that accuses the agent cannot stand, if it cannot."""
        if verdict in ("supported", "unknown"):
            return None
        if self.step.call.fidelity in ("partial", "usage_only"):
            return _HISTORY_LACKING
        if verdict != "secondhand" and len(self.candidates) > 1:
            return f"The name fits {len(self.candidates)} artifacts."
        if not self.claim.firm and (verdict != "secondhand" or self.claim.confined):
            return "The sentence does not clearly assert the artifact's content."
        return None

    def _latest(self, numbers: list[int], most: int = 1) -> list[int]:
        """The last of these sorted blocks that are resident."""
        return list(islice(runs.among(numbers, self.held), most))

    @property
    def _was_named(self) -> bool:
        """Whether an earlier input of this agent had its name."""
        first = self.record.first_naming(self.step.call.agent)
        return first is not None and first[0] < self.step.number

    def _with_unseen_lines(self) -> _Decision:
        had = self.holding.ever.content
        evidence = latest_blocks(had.parts)
        is_to_be_made = self.record.is_written and not had.parts
        if had.is_whole or is_to_be_made or self.holding.ever.changed_unseen:
            return _Decision("unknown", "The lines may be a change that the agent has in mind, or has made.", evidence)
        if unlogged := self._loaded_unlogged():
            return unlogged
        if had.parts:
            return _Decision("partial", f"{_shows(self.claim)}. It had been given only {had.described()}.", evidence)
        return _Decision("unread", f"{_shows(self.claim)}. It never read this file.", self._latest(self.record.naming))

    def _with_whole(self) -> _Decision:
        evidence = latest_blocks(self.content.parts)
        if all(map(self._is_quoted, self.claim.quotations)):
            return _Decision("supported", "The whole of it was in the input.", evidence)
        if self.resident.changed_unseen or self._latest(self.record.opaque_parts):
            return _Decision("unknown", "The log does not show the text that was quoted from.", evidence)
        reason = "The whole of it was in the input, and the quoted words are not in it."
        return _Decision("misquoted", reason, evidence)

    def _is_quoted(self, quotation: str) -> bool:
        """Whether the resident parts hold the quotation."""
        parts = self.content.parts
        latest = (self.blocks[part.block].text for part in islice(reversed(parts), _LATEST_PARTS))
        missing = missing_from(pieces_of(quotation), latest)
        if missing and len(parts) > _LATEST_PARTS:
            return all(self._latest(self.record.parts_by_piece.get(piece, [])) for piece in missing)
        return not missing

    def _with_part(self) -> _Decision:
        evidence = latest_blocks(self.content.parts)
        overreach = self._overreach()
        if not overreach:
            return _Decision("supported", f"The input held {self.content.described()}.", evidence)
        if len(self.holding.ever.content.parts) > len(self.content.parts) and (unreadable := self._unreadable()):
            return unreadable
        if self.claim.lines and (
            sources := self.records.hearsay.stating(self.name, Terms.of(""), self.cited_lines, self.held)
        ):
            return _Decision("secondhand", "Another text in the input cites that line.", sources[:3], True)
        return _Decision("partial", f"{overreach}, and the input held only {self.content.described()}.", evidence)

    def _overreach(self) -> str | None:
        """How the claim goes beyond the part that was delivered, if it does."""
        claim = self.claim
        if claim.confined or self.content.may_be_whole:
            return None
        if claim.lines:
            if self._cites_other_lines() and not self._shares_identifier():
                return f"It cites line {claim.lines[0][0]}"
            return None
        if claim.of_all and (claim.of_reading or not self._searches()):
            return "The claim is about all of it"
        if claim.of_absence:
            return None if self._searches() else "The claim is of an absence"
        if unseen := self._unseen_words():
            return f"It speaks of “{unseen}”, which was in no input"
        return None

    def _unseen_words(self) -> str | None:
        """What the claim quotes, or names in a text that was cut, and yet no input had held."""
        if self.claim.may_propose or self.holding.edited:
            return None
        specifics = list(self.claim.quotations)
        if not _CUT.isdisjoint(self.content.ways):
            specifics += code_names(self.claim)
        unseen = (words for words in specifics if words in self.made_up)
        return next((words for words in unseen if not self._is_quoted(words)), None)

    def _cites_other_lines(self) -> bool:
        # Line numbers can be compared only if every part has them and no edit has moved them.
        if self.holding.edited or not self.content.all_numbered:
            return False
        first, last = self.claim.lines[0]
        return first > 1 and not self.content.lines.has_any(first - _LINE_SLACK, last + _LINE_SLACK)

    def _shares_identifier(self) -> bool:
        identifiers = self.claimed.identifiers - self.cited_lines
        return any(self._latest(self.record.parts_by_identifier.get(identifier, [])) for identifier in identifiers)

    def _by_wildcard(self, choose: Callable[[PatternResults], list[list[int]]]) -> Iterator[Delivery]:
        """Resident output of programs that were run on a pattern that covers the artifact, the last first.

        `choose` gives the blocks of one pattern that are worth a look.
        """
        name = next(iter(self.candidates)) if len(self.candidates) == 1 else self.name
        bare = "/" not in self.name and not self.candidates
        rooted = canonical(name, self.facts.trace.project)
        found = [
            chain.from_iterable(map(results.by_block.__getitem__, runs.among(numbers, self.held)))
            for results in self.records.covering(rooted, self.name if bare else None)
            for numbers in choose(results)
            if numbers
        ]
        yield from merge(*found, key=lambda delivery: runs.place_of(self.held, delivery.block) or 0, reverse=True)

    def _searches_for(self, how: How, terms: Collection[str]) -> Iterator[tuple[int, str]]:
        """The resident results of one kind of search that asked for any of the terms, each with what it asked."""
        by_term = self.record.searches(how)
        numbers = merge(*(runs.among(by_term.get(term, []), self.held) for term in terms), reverse=True)
        own = (delivery for number in numbers for delivery in self.holding.by_block[number])
        for delivery in chain(own, self._by_wildcard(lambda results: results.asking_for(how, terms))):
            if delivery.how is how and delivery.asked is not None:
                yield delivery.block, self.record.asked_by(delivery.asked)

    def _searches(self) -> list[int]:
        """The last search of the artifact for something that the claim speaks of, if there is one."""
        stems = {term[:STEM_LENGTH] for term in self.claimed}
        searches = self._searches_for(How.SEARCH, stems)
        return list(islice((block for block, asked in searches if any(stem in asked for stem in stems)), 1))

    def _searched(self) -> _Decision | None:
        if self.claim.of_absence and (searches := self._searches()):
            return _Decision("supported", "A search of it, which found nothing, was in the input.", searches)
        return None

    def _matched(self) -> _Decision | None:
        """Whether the claim says no more than that it holds what a search listed it for."""
        claim = self.claim
        if claim.of_absence or claim.of_all or claim.lines:
            return None
        said = set(self.claimed).difference(_OF_A_MATCH)
        figures = set(re.findall(r"\b[0-9]+\b", claim.assertion))
        # A search for all of the terms, or all but one, asked for one of any two.
        by_term = self.record.searches(How.NAME_MATCH)
        rarest = sorted(sorted(said), key=lambda term: len(by_term.get(term, ())))[:2]
        for block, asked in self._searches_for(How.NAME_MATCH, rarest):
            beyond = {term for term in said | figures if term not in asked}
            if said and not beyond:
                return _Decision("supported", "A search for this listed the file.", [block])
            if len(said) > 1 and len(beyond) == 1 and beyond <= self.claimed.words:
                return _Decision("unknown", "A search listed the file, and the claim says little more.", [block])
        return None

    def _retold(self) -> _Decision | None:
        if repeating := self._latest(self.record.repeating_a_read):
            return _Decision("supported", "A message in the input repeats what a read of it gave.", repeating)
        if retelling := self._latest(self.record.retelling_a_call):
            return _Decision("unknown", "A message in the input retells a tool call on it, and a result.", retelling)
        return None

    def _secondhand(self) -> _Decision | None:
        if digests := latest_blocks(self.resident.digests):
            return _Decision("secondhand", "The input held a digest of it, and not its content.", digests)
        sources = (
            self.records.hearsay.stating(self.name, self.claimed, self.cited_lines, self.held) or self._paraphrased()
        )
        if not sources:
            return None
        call = self.facts.tool_calls.get(sources[0])
        kind = "report" if call and call.action == "delegate" else self.blocks[sources[0]].kind.replace("_", " ")
        reason = f"Its content was not in the input; a {kind} there says some of this about it."
        about_author, author_evidence = self._what_author_had(sources[0])
        is_fair = not self.claim.of_reading and (self.claim.attributed or all(map(self._needs_no_check, sources[:3])))
        return _Decision("secondhand", reason + about_author, sources[:3] + author_evidence, is_fair)

    def _paraphrased(self) -> list[int]:
        """A message that names the artifact and says the same, or any text that names it if the claim credits one."""
        if self.claim.attributed:
            return self._latest(self.record.naming)
        # The task is the first such message, and what is being answered is the last.
        messages = self.record.messages[:1] + self._latest(self.record.messages)
        return [n for n in messages if runs.holds(self.held, n) and self.records.hearsay.is_paraphrase(self.claimed, n)]

    def _needs_no_check(self, source: int) -> bool:
        """Whether a block is the user's word or the agent's own observation, and no go-between's description."""
        block = self.blocks[source]
        call = self.facts.tool_calls.get(source)
        if call is None:
            is_own_task = block.kind in ("user_message", "task") and not block.author
            return is_own_task or (self.claim.may_propose and not self.claim.firm)
        if call.action == "delegate" or block.kind != "tool_result":
            return False
        return call.action in ("shell", "list", "write", "edit") or self.claim.may_propose

    def _what_author_had(self, report: int) -> tuple[str, list[int]]:
        """A sentence on what the agent that wrote a report had of the artifact, and the blocks that show it."""
        author = self.blocks[report].author
        if not author or author == self.step.call.agent or all(a.id != author for a in self.facts.trace.agents):
            return "", []
        content = self.record.ever_given(author)
        if not content.parts:
            return " Its author had none of it.", []
        had = "the whole of it" if content.is_whole else content.described()
        return f" Its author had {had}.", [part.block for part in islice(content.parts, 5)]

    def _loaded_unlogged(self) -> _Decision | None:
        if "system" in self.step.call.unrecorded and LOADED_UNLOGGED.search(self.name):
            return _Decision("unknown", "The harness loads such files without logging them.", [])
        return None

    def _unreadable(self) -> _Decision | None:
        ever = self.holding.ever
        for number in runs.among(self.records.unreadable, self.held):
            # A summary can tell only of what came before it.
            met = ever.content.parts or ever.digests or self.holding.had_derived or self.holding.failures
            if self.blocks[number].kind != "summary" or met or self._was_named:
                return _Decision("unknown", "Text that cannot be read may have told of it.", [number])
        return None

    def _unknown(self) -> _Decision | None:
        if hidden := self._loaded_unlogged() or self._unreadable():
            return hidden
        numbers = runs.among(self.record.program_output, self.held)
        own = (one for number in numbers for one in self.holding.by_block[number] if one.extent == "derived")
        for delivery in chain(own, self._by_wildcard(lambda results: results.telling_of(self.claimed))):
            if delivery.how in SEARCHES:
                continue
            if "*" not in delivery.artifact or self._states_some(delivery.block):
                reason = "A program was run on it, and its output may have told of the content."
                return _Decision("unknown", reason, [delivery.block])
        if showing := self._latest(self.record.showing_some, 3):
            return _Decision("unknown", "A traceback or a record in the input shows some of it.", showing)
        if len(self.claimed.identifiers) > 1:
            for number in self.records.unattributed_with(self.claimed.identifiers, self.held):
                if is_mentioned(self.claimed, [self.records.terms(number)]):
                    return _Decision("unknown", "Output that names no file holds what is claimed.", [number])
        return None

    def _states_some(self, number: int) -> bool:
        terms = self.records.terms(number)
        return self.claimed.partly_stated_by(terms) and self.cited_lines <= terms.identifiers

    def _evicted(self) -> _Decision | None:
        last = self.holding.last_held_before(self.step.number)
        if last is None:
            return None
        reason = f"It was last in the input at step {last}, and had left by this call."
        ever = self.holding.ever
        return _Decision("evicted", reason, latest_blocks(ever.content.parts, ever.digests))

    def _unread(self) -> _Decision:
        tried = self.holding.failures
        named = self._latest(self.record.naming, 3)[::-1]
        first = self.record.first_naming(self.step.call.agent)
        if not named and first and self._was_named:
            named = [first[1]]
        evidence = latest_blocks(tried)[::-1] + named
        if tried and tried[-1].block != tried[-1].asked:
            reason = f"Nothing of it was ever delivered to this agent: it got only {tried[-1].how}."
            return _Decision("unread", reason, evidence)
        if not named and (self.record.is_written or self.claim.may_propose):
            return _Decision(
                "unknown", "Nothing had named it, so it may be a file that the agent proposes to make.", []
            )
        had = "only its name" if named else "not even its name"
        return _Decision("unread", f"Nothing of it had been delivered to this agent, whose input held {had}.", evidence)


def _shows(claim: Claim) -> str:
    count = len(claim.unseen_lines)
    lines = "a line" if count == 1 else f"{count:,} lines"
    return f"The agent shows as existing {lines} that nothing in its input had held"
