"""Finds the claims in a reply: sentences that assert an artifact's content, or that it was read."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property, lru_cache
from itertools import groupby

from inview.models.analyses.audit import grammar
from inview.models.analyses.audit.prose import Sentence
from inview.models.context.text.names import Mention
from inview.models.facts.trace import Lines

_LIST_LINKS = ("§, ", "§ and ", "§, and ", "§ or ", "§, or ")
_LONG_LIST = re.compile(r"(§,? )(?:§,? ){3,}(?=§,? §)")


@dataclass(frozen=True, slots=True)
class Claim:
    """What one sentence asserts of one artifact."""

    name: str
    sentence: str
    assertion: str
    """What is asserted, without the words that only point at the artifact."""
    firm: bool = True
    """A claim that is not firm could be a guess from the name, so it accuses nobody."""
    may_propose: bool = False
    """It has the form in which files that do not exist yet are described too."""
    lines: Lines = ()
    of_reading: bool = False
    of_all: bool = False
    of_absence: bool = False
    confined: bool = False
    """It limits itself to a part."""
    quotations: tuple[str, ...] = ()
    attributed: bool = False
    """It says whose word it passes on."""
    unseen_lines: tuple[str, ...] = ()
    """Lines that it shows as existing, and that no input had held. Without a file for them, `name` is empty."""
    unfetched: str | None = None
    """For a source that it says was consulted, and that nothing fetched: what came instead."""


@dataclass(frozen=True, slots=True)
class Sweep:
    """A claim to have read every member of a set."""

    sentence: str
    noun: str
    count: str | None


def find_claims(sentences: list[Sentence]) -> Iterator[Claim | Sweep]:
    for _, paragraph in groupby(sentences, lambda sentence: sentence.paragraph):
        yield from _Paragraph(list(paragraph)).claims()


class _Paragraph:
    """Sentences that are read together. What colours their claims is looked for only once there is a claim."""

    def __init__(self, sentences: list[Sentence]) -> None:
        self._sentences = sentences

    def claims(self) -> Iterator[Claim | Sweep]:
        previous: Sentence | None = None
        for written in self._sentences:
            sentence = previous = _with_pronoun_resolved(written, previous)
            if sentence.skeleton.rstrip(" )").endswith("?"):
                continue
            found = (_NameInSentence(sentence, place, mention).claim() for place, mention in sentence.names.items())
            if claims := [claim for claim in found if claim]:
                confined = self._admits or bool(grammar.CONFINED.search(sentence.skeleton))
                attributed = bool(
                    grammar.ATTRIBUTED.search(f"{sentence.lead} {sentence.skeleton}")
                    or (grammar.TELLS_MORE.match(written.skeleton) and self._credits)
                )
                for claim in claims:
                    yield replace(claim, confined=confined, attributed=attributed, firm=claim.firm and not self._admits)
            if not sentence.names and (sweep := _sweep_in(sentence)) and not self._admits:
                yield sweep

    @cached_property
    def _admits(self) -> bool:
        """To admit to not having seen an artifact, or not all of it, is no fault."""
        return any(grammar.ADMISSION.search(sentence.skeleton) for sentence in self._sentences)

    @cached_property
    def _credits(self) -> bool:
        return any(grammar.ATTRIBUTED.search(f"{sentence.skeleton} §") for sentence in self._sentences)


def _sweep_in(sentence: Sentence) -> Sweep | None:
    found = grammar.MAY_SWEEP.passes(sentence.skeleton) and grammar.SWEEP.search(sentence.skeleton)
    if not found:
        return None
    before = sentence.skeleton[: found.start()]
    if grammar.HEDGE.search(before) or grammar.INTENT.search(before):
        return None
    has_exception = re.search(r"\b(?:except|but|apart from|other than)\b", sentence.skeleton[found.start() :])
    if has_exception or grammar.NARROWING.search(found["noun"]):
        return None
    return Sweep(sentence.text, found["noun"].rstrip("."), found["count"])


def _with_pronoun_resolved(sentence: Sentence, before: Sentence | None) -> Sentence:
    """Reads an opening "It says" or "The file" as the one artifact that the sentence before named."""
    if not before or len(before.names) != 1 or not (pronoun := grammar.REFERS_BACK.match(sentence.skeleton)):
        return sentence
    shift = pronoun.end() - 1
    (referent,) = before.names.values()
    names = {0: replace(referent, lines=())} | {at - shift: name for at, name in sentence.names.items()}
    quoted = {at - shift: quote for at, quote in sentence.quoted.items()}
    return replace(sentence, skeleton="§" + sentence.skeleton[pronoun.end() :], names=names, quoted=quoted)


def _without_list(words: str) -> str:
    """The words, less the list of names that they end with."""
    while words.endswith(_LIST_LINKS):
        words = words[: words.rindex("§")]
    return words


def _with_short_lists(words: str) -> str:
    """The words, less the middle of each long list of names. It tells nothing, and each name would read it again."""
    return _LONG_LIST.sub(r"\1", words)


@lru_cache(maxsize=1)
def _clause_breaks(skeleton: str) -> list[tuple[int, int]]:
    return [found.span() for found in grammar.CLAUSE_BREAK.finditer(skeleton)]


class _NameInSentence:
    """One name in one sentence, and the claim that the words around it make.

    `before` and `after` are the words of the name's clause on each side of it. `rest` runs on to the sentence's end.
    """

    def __init__(self, sentence: Sentence, place: int, mention: Mention) -> None:
        self.sentence = sentence
        self.place = place
        self.mention = mention
        skeleton = sentence.skeleton
        breaks = _clause_breaks(skeleton)
        self.clause_start = max((end for _, end in breaks if end <= place), default=0)
        clause_end = min((start for start, _ in breaks if start > place), default=len(skeleton))
        self.before = _with_short_lists(skeleton[self.clause_start : place])
        self.after = _with_short_lists(skeleton[place + 1 : clause_end])
        self.rest = _with_short_lists(skeleton[place + 1 :])
        if self.after.startswith(")") and grammar.NAMED_IN_BRACKETS.search(self.before):
            # In "the fees page (X) says", the name is the subject.
            self.before = self.before[:-1]
            self.after = self.after[1:]
            self.rest = self.rest[1:]
        self.clause = f"{self.before}§{self.after}"
        # In "a.py, b.py and c.py", each name stands where the first does.
        self.lead_in = _without_list(self.before)

    @property
    def specific(self) -> bool:
        return bool(grammar.SPECIFIC.search(self.sentence.skeleton))

    @property
    def proposed(self) -> bool:
        return bool(grammar.PROPOSAL.search(self.sentence.lead))

    def claim(self) -> Claim | None:
        """The claim that is made of the name, if any. The first form that fits decides."""
        if self._is_planned() or self._is_hedged():
            return None
        part = grammar.PART_OF.search(self.lead_in)
        plain = Claim(
            self.mention.name,
            self.sentence.text,
            self._words_from(0),
            lines=self.mention.lines or _cited_lines(part) or _cited_lines(grammar.AT_LINES.match(self.after)),
            of_all=bool(grammar.ALL_OF.search(self.lead_in) or grammar.IN_FULL.search(self.clause)),
            of_reading=self._of_reading(),
            of_absence=self._of_absence(),
            quotations=tuple(self._quotations()),
        )
        if plain.of_reading or plain.lines or plain.quotations or part or grammar.CREDITED.search(self.lead_in):
            return plain
        if grammar.OWN_WORK.search(self.before) and not re.search(r"\b(?:found|noticed|that)\b|, $", self.before):
            return None
        claim = self._as_appraised(plain) or self._as_subject(plain) or self._as_location(plain)
        claim = claim or self._as_glossed(plain)
        # "In a.py or b.py" is a guess at which. An absence is from both.
        either = grammar.OR_BEFORE.search(self.before) or grammar.OR_AFTER.match(self.after)
        if claim and either and not plain.of_absence:
            return replace(claim, firm=False)
        return claim

    @property
    def _governing_words(self) -> str:
        """The words before the name that can weaken it. A cited line is a fact, whatever earlier phrases propose."""
        return self.before.rpartition(", ")[2] if self.mention.lines else self.before

    def _is_planned(self) -> bool:
        """Whether a plan or an instruction governs the name."""
        instructs = grammar.INSTRUCTION.match(self.before)
        if instructs and " based on " in self.before:
            return True
        if re.match(r"(?: \w+)? (?:will|would|should|could|can|must)\b", self.after):
            return True
        # A relative clause states its own fact, whatever the main clause proposes.
        if re.match(r"(?: \w+)?,? which (?!will|would|should|may|might)", self.after):
            return False
        if grammar.INTENT.search(self.before) or grammar.MODAL.search(self._governing_words):
            return True
        if grammar.CREDITED.search(self.lead_in) or grammar.FRONTED.fullmatch(self.before):
            return False
        under_way = grammar.UNDER_WAY.match(self.before) and not self.mention.lines
        return bool(instructs or under_way)

    def _is_hedged(self) -> bool:
        """Whether a hedge or a condition governs the name."""
        next_words = " ".join(grammar.COORDINATED.sub("", self.after).split()[:4])
        soon_after = re.split(r"\b(?:says?|states?|that|to)\b", next_words)[0]
        return bool(
            grammar.HEDGE.search(self._governing_words)
            or grammar.INDEFINITE.search(self.before)
            or grammar.HEDGE.search(soon_after)
            or grammar.SUPPOSING.match(self.sentence.skeleton)
            or (grammar.UNDER_THAT.search(self.before) and not grammar.COMMITTING.search(self.before))
        )

    def _of_reading(self) -> bool:
        only_there = re.match(r" (?:exists|is (?:there|present))", self.after)
        return bool(
            (grammar.READ.search(self.lead_in) and not only_there)
            or (grammar.WAS_READ.match(self.after) and not self.lead_in.strip())
        )

    def _of_absence(self) -> bool:
        return bool(
            grammar.ABSENCE.match(self.predicate or "")
            or (grammar.LOCATED.search(self.lead_in) and grammar.ABSENT_FROM.search(self.lead_in))
            or re.match(r"[^;]{0,60}?\b(?:it|which) (?:has no|contains no|lacks|never|does not|doesn't)", self.after)
        )

    def _as_appraised(self, plain: Claim) -> Claim | None:
        """Reads forms such as "X looks fine" and "you have X and Y: thorough tests"."""
        if not grammar.APPRAISED.match(self.rest) or self.proposed or grammar.GOVERNED.search(self.lead_in):
            return None
        return replace(plain, assertion=self._words_from(self.place))

    def _as_subject(self, plain: Claim) -> Claim | None:
        """Reads forms such as "X sets the limit", "the check in X rejects it" and "X's limit is 4"."""
        if grammar.POSSESSED.match(self.after) and not grammar.METADATA.search(self.after):
            return replace(plain, assertion=self._words_from(self.place), firm=self.specific and not self.proposed)
        if not self.predicate:
            return None
        # After a preposition the subject is something in the artifact or only near it, and "is" does not tell which.
        inside = bool(grammar.LOCATED.search(self.lead_in))
        only_is = self.predicate.startswith(("is", "are", "was"))
        vague = inside and only_is and not (self.specific or plain.of_absence or plain.of_all)
        just_changed = re.match(r" (?:\w+ )?now\b", self.after)
        in_proposal = self.proposed and self.sentence.opens_item
        start = self.clause_start if inside and "¤" in self.before else self.place
        return replace(plain, assertion=self._words_from(start), firm=not (vague or just_changed or in_proposal))

    def _as_location(self, plain: Claim) -> Claim | None:
        """Reads forms such as "in X, the limit is 4", "it is set to 4 in X" and "it is 4 ([docs](X))"."""
        if grammar.FRONTED.fullmatch(self.lead_in):
            acts = grammar.INSTRUCTION.match(self.after) or grammar.OWN_WORK.match(self.after)
            if len(self.after) <= 8 or acts or _is_tentative(self.after[:60]):
                return None
            return replace(plain, firm=not self.proposed)
        # A name in brackets can be a source or just the thing's file. A link there is a source.
        if self.lead_in.endswith("(") and self.after.startswith(")") and f"]({self.mention.name}" in self.sentence.text:
            return replace(plain, firm=self.specific and not self.proposed)
        if not (grammar.LOCATED.search(self.lead_in) and grammar.FINITE.search(self.clause)):
            return None
        only_near = re.search(r"\b(?:at|of|by) $|\($", self.lead_in)
        taken_from = "from " in self.lead_in[-5:] and not plain.of_absence
        stated = grammar.PASSIVE.search(self.before) or re.search(r"¤|\b(?:already|still)\b", self.before)
        counted = grammar.SPECIFIC.search(self.before) and re.search(r"\b(?:is|are) (?:\w+ed|set) in", self.before)
        definite = bool(plain.of_absence or plain.of_all or stated or counted)
        firm = definite and not (only_near or taken_from or self.proposed)
        return replace(plain, assertion=self._words_from(self.clause_start), firm=firm)

    def _as_glossed(self, plain: Claim) -> Claim | None:
        """Reads forms such as "X: sets `limit`", "X (`limit` is 4)" and "X's limit"."""
        gloss = grammar.GLOSS.match(self.rest)
        if not gloss or self.before.strip(" |") not in ("", "¤ in") or len(gloss["rest"].split()) < 2:
            if re.match(r" \([^()]*¤|'s ", self.after):
                return replace(plain, assertion=self._words_from(self.clause_start), firm=False)
            return None
        description = gloss["rest"]
        if grammar.INSTRUCTION.match(description) or re.match(r"(?i)new\b|\w+ed\b|~?[\d,]+ lines", description):
            return None
        has_verb = grammar.PREDICATE.match(f" {description}") and not grammar.ABOUT_EXISTENCE.match(description)
        definite = self.specific or re.match(r"(?i)(?:is|has|does)\b", description)
        asserts = "¤" in description or bool(has_verb and definite)
        return replace(plain, firm=asserts and not self.proposed and not _is_tentative(description), may_propose=True)

    @cached_property
    def predicate(self) -> str | None:
        """What the sentence says of the artifact as its subject, unless that could be known without opening it."""
        if grammar.GOVERNED.search(self.lead_in):
            return None
        found = grammar.PREDICATE.match(self.after)
        if not found and self._verb_may_be_bare():
            found = grammar.BARE_PREDICATE.match(self.after)
        if not found:
            return None
        predicate = found["verb"] + found["rest"]
        nothing_said = not self.rest[found.end("verb") :].strip(" .,)") and not self.sentence.below
        if nothing_said or grammar.ABOUT_EXISTENCE.match(predicate) or grammar.METADATA.search(predicate):
            return None
        if re.search(" never | no longer ", self.after[: found.start("verb")]):
            return f"never {predicate}"
        return predicate

    def _verb_may_be_bare(self) -> bool:
        """Whether the subject is of a kind whose verb has no -s: "a and b", "the authors of a", "all tests in a"."""
        paired = self.before.endswith("§ and ") or self.after.startswith(" and §")
        if paired and not self.lead_in.strip():
            return True
        return bool(grammar.AUTHORED.search(self.lead_in) or re.search(r"(?i)^all .*s in $", self.lead_in))

    def _words_from(self, start: int) -> str:
        """The skeleton from a place on, with its code spans and quotations put back."""
        letters = list(self.sentence.skeleton)
        for at, quote in self.sentence.quoted.items():
            letters[at] = f"`{quote.text}`"
        return "".join(letters[start:])

    def _quotations(self) -> Iterator[str]:
        """What the sentence presents as the artifact's own words."""
        sentence = self.sentence
        skeleton = sentence.skeleton
        if len({mention.name for mention in sentence.names.values()}) > 1:
            return
        for at, quote in sentence.quoted.items():
            leading = skeleton[max(0, at - 200) : at]
            negated = re.search(
                r"(?:n't|\bnot|\bnever|\bno longer|\bused to|\bshould|\bto)(?: \w+)? \w+[,:]? ?$", leading
            )
            literal = not quote.is_code and re.search(r"§ (?:\w+ly )?contains $", leading)
            introduced = at > self.place and not negated and (grammar.INTRODUCES_QUOTE.search(leading) or literal)
            if introduced or (not quote.is_code and grammar.CREDITS_QUOTE.match(skeleton, at + 1)):
                yield quote.text
        if sentence.below and grammar.INTRODUCES_QUOTE.search(skeleton[-200:]) and not grammar.INTENT.search(skeleton):
            yield sentence.below


def _cited_lines(citation: re.Match[str] | None) -> Lines:
    if not citation or not citation[1]:
        return ()
    first, last = citation.groups()
    return ((int(first), int(last or first)),)


def _is_tentative(words: str) -> bool:
    return any(pattern.search(words) for pattern in (grammar.HEDGE, grammar.INTENT, grammar.MODAL))
