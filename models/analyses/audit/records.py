"""What a whole trace holds on each artifact. It is looked up once, however many claims are made."""

import re
from collections import defaultdict
from collections.abc import Iterable, Iterator
from functools import cache, cached_property, partial
from itertools import chain

from inview.models.analyses.audit.claims import Claim
from inview.models.analyses.audit.hearsay import Hearsay
from inview.models.analyses.audit.holdings import Content, Holding
from inview.models.analyses.audit.wildcards import SEARCHES, PatternIndex, PatternResults
from inview.models.context.deliveries.delivery import Delivery, How
from inview.models.context.reconstruction import Reconstruction
from inview.models.context.text.lookup import blocks_by_string
from inview.models.context.text.matching import forms_of, pieces_of
from inview.models.context.text.names import NameIndex, canonical, short
from inview.models.context.text.scanning import StringFinder
from inview.models.context.text.terms import Terms
from inview.models.context.tools.calls import ToolCall
from inview.models.facts import runs

# How a conversation that is retold as text shows a call's argument, and then the result.
_ARGUMENT = r"""(?:[=(]|": ?)["'][^"'\n]{0,300}"""
_RESULT_LABEL = re.compile(r"\n.{0,20}(?:tool.?(?:result|output|response)|observation)", re.IGNORECASE)

STEM_LENGTH = 5


def name_of(claim: Claim, facts: Reconstruction) -> str:
    return short(canonical(claim.name), facts.trace.project)


def code_names(claim: Claim) -> list[str]:
    return re.findall(r"`(\w+)(?:\(\))?`", claim.assertion)


def _terms_and_stems(claims: Iterable[Claim]) -> set[str]:
    terms = {term for claim in claims for term in Terms.of(claim.assertion)}
    return terms | {term[:STEM_LENGTH] for term in terms}


def _arguments_of(call: ToolCall) -> str:
    return str(list(call.arguments.values()))


class ArtifactRecord:
    """The blocks that bear on one name, for any agent at any step. Each list of blocks is sorted."""

    def __init__(
        self, facts: Reconstruction, hearsay: Hearsay, name: str, deliveries: list[Delivery], claims: list[Claim]
    ) -> None:
        self._claims = claims
        self.searches = cache(self._searches_by_term)
        self.deliveries = deliveries
        self.is_written = any(delivery.how is How.OWN_WRITE for delivery in deliveries)
        self.holding = cache(lambda agent: Holding(deliveries, partial(facts.residency.stays, agent)))
        self.first_naming = cache(self._first_naming)
        self.ever_given = cache(self._ever_given)
        self._facts = facts
        self._blocks = facts.trace.blocks
        self._hearsay = hearsay
        self._name = name
        self._file_name = re.escape(name.rpartition("/")[2])

    @property
    def naming(self) -> list[int]:
        return self._hearsay.blocks_naming(self._name)

    @cached_property
    def opaque_parts(self) -> list[int]:
        return sorted({one.block for one in self.deliveries if one.has_content and self._blocks[one.block].opaque})

    @cached_property
    def parts_by_piece(self) -> dict[str, list[int]]:
        """For each piece of what any claim quotes from it, the blocks of its content that hold the piece."""
        quoted = {words for claim in self._claims for words in (*claim.quotations, *code_names(claim))}
        pieces = {piece for words in quoted for piece in pieces_of(words)}
        parts = (one.block for one in self.deliveries if one.has_content)
        return blocks_by_string(pieces, ((n, form) for n in parts for form in forms_of(self._blocks[n].text)))

    @cached_property
    def parts_by_identifier(self) -> dict[str, list[int]]:
        by_identifier = defaultdict(list)
        for number in sorted({one.block for one in self.deliveries if one.has_content}):
            for identifier in Terms.of(self._blocks[number].text).identifiers:
                by_identifier[identifier].append(number)
        return by_identifier

    @cached_property
    def program_output(self) -> list[int]:
        """The output of programs, other than searches, that were run on it."""
        derived = (one for one in self.deliveries if one.extent == "derived")
        return sorted({one.block for one in derived if one.how not in SEARCHES})

    def asked_by(self, call: int) -> str:
        """What a search of it asked for, besides its name."""
        arguments = _arguments_of(self._facts.tool_calls[call])
        return arguments.replace(self._name.rpartition("/")[2], "").lower()

    def _searches_by_term(self, how: How) -> dict[str, list[int]]:
        """For each term of any claim, and its stem, the results of one kind of search that asked for it."""
        derived = [one for one in self.deliveries if one.extent == "derived" and one.how is how]
        asked = [(one.block, self.asked_by(one.asked)) for one in derived if one.asked is not None]
        if not asked:
            return {}
        return blocks_by_string(_terms_and_stems(self._claims), asked)

    @cached_property
    def messages(self) -> list[int]:
        return [number for number in self.naming if self._blocks[number].kind in ("user_message", "task")]

    @cached_property
    def repeating_a_read(self) -> list[int]:
        """Messages that hold a conversation as text, as a request for a summary does, with a read of it."""
        openings = {self._blocks[one.block].text.strip()[:200] for one in self.deliveries if one.has_content}
        telling = [opening for opening in openings if len(opening) > 20]
        return [number for number in self.messages if any(opening in self._blocks[number].text for opening in telling)]

    @cached_property
    def retelling_a_call(self) -> list[int]:
        found = []
        for number in self.messages:
            text = self._blocks[number].text
            call = re.search(rf"""{_ARGUMENT}{self._file_name}["']""", text)
            if call and _RESULT_LABEL.search(text, call.end()):
                found.append(number)
        return found

    @cached_property
    def showing_some(self) -> list[int]:
        """Blocks that print a line of the file in a traceback, or hold the record inside another."""
        base = self._name.rpartition("/")[2]
        as_record = rf'"{self._file_name}": ?\{{|_id": ?"{self._file_name}"'
        is_record = any(delivery.is_id for delivery in self.deliveries)
        delivering = {delivery.block for delivery in self.deliveries}
        found = []
        for number in self.naming:
            text = self._blocks[number].text
            is_within = is_record and number not in delivering and re.search(as_record, text)
            if is_within or self._hearsay.has_traceback_line(number, base):
                found.append(number)
        return found

    def _ever_given(self, agent: str) -> Content:
        content = Content()
        for delivery in self.deliveries:
            if delivery.has_content and self._facts.residency.stays(agent, delivery.block):
                content.add(delivery)
        return content

    def _first_naming(self, agent: str) -> tuple[int, int] | None:
        """The first step at which the agent's input named it, and the block that did."""
        arrivals = ((self._facts.residency.first_step(agent, number), number) for number in self.naming)
        return min(((step, number) for step, number in arrivals if step is not None), default=None)


class Records:
    """The record of each name, and the output that belongs to no one name."""

    def __init__(self, facts: Reconstruction, claims: Iterable[Claim]) -> None:
        self._claims: dict[str, list[Claim]] = defaultdict(list)
        for claim in claims:
            self._claims[name_of(claim, facts)].append(claim)
        self.hearsay = Hearsay(facts.trace, facts.tool_calls, self._claims)
        self.of = cache(self._record_of)
        self.deliveries_of = cache(self._deliveries_of)
        self.terms = cache(lambda number: Terms.of(facts.trace.blocks[number].text))
        self.unreadable = [
            number
            for number, block in enumerate(facts.trace.blocks)
            if block.opaque and block.kind in ("summary", "task", "report")
        ]
        self.pictures = [number for number, block in enumerate(facts.trace.blocks) if block.media]
        self._facts = facts
        self.covering = cache(self._patterns_covering)
        self._patterns = cache(self._index_patterns)

    def unattributed_with(self, identifiers: frozenset[str], held: runs.Runs) -> Iterator[int]:
        """Resident output that delivers no known file, and has all these identifiers."""
        rarest = min((self._unattributed.get(identifier, []) for identifier in identifiers), key=len)
        return (number for number in runs.among(rarest, held) if identifiers <= self.terms(number).identifiers)

    def _record_of(self, name: str) -> ArtifactRecord:
        return ArtifactRecord(self._facts, self.hearsay, name, self.deliveries_of(name), self._claims[name])

    def _deliveries_of(self, name: str) -> list[Delivery]:
        return [delivery for found in self._by_name.fitting(name).values() for delivery in found]

    @cached_property
    def _by_name(self) -> NameIndex[list[Delivery]]:
        by_name = NameIndex[list[Delivery]]()
        for delivery in self._facts.deliveries:
            by_name.setdefault(delivery.artifact, []).append(delivery)
        return by_name

    def _patterns_covering(self, path: str, bare_name: str | None) -> list[PatternResults]:
        """What came of each pattern that covers the path, or whose last part covers the name."""
        by_name = self._patterns(last_part=True).covering(bare_name) if bare_name else []
        return self._patterns(last_part=False).covering(path) + by_name

    def _index_patterns(self, *, last_part: bool) -> PatternIndex:
        found = []
        for delivery in self._facts.deliveries:
            if "*" in delivery.artifact or "{" in delivery.artifact:
                pattern = re.sub(r"\{[^{}]*\}", "*", delivery.artifact)
                found.append((pattern.rpartition("/")[2] if last_part else pattern, delivery))
        return PatternIndex(found, self._terms_of)

    def _terms_of(self, delivery: Delivery) -> Iterable[str]:
        """The claims' terms that a search asked for, or the terms of another program's output."""
        if delivery.how not in SEARCHES:
            return self.terms(delivery.block)
        if delivery.asked is None:
            return ()
        return self._claimed_terms.found_in(_arguments_of(self._facts.tool_calls[delivery.asked]).lower())

    @cached_property
    def _claimed_terms(self) -> StringFinder:
        return StringFinder(_terms_and_stems(chain.from_iterable(self._claims.values())))

    @cached_property
    def _unattributed(self) -> dict[str, list[int]]:
        attributed = {delivery.block for delivery in self._facts.deliveries if delivery.has_content}
        by_identifier = defaultdict(list)
        for number, call in sorted(self._facts.tool_calls.items()):
            if number in call.results and call.action in ("shell", None) and number not in attributed:
                for identifier in self.terms(number).identifiers:
                    by_identifier[identifier].append(number)
        return by_identifier
