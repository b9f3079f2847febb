"""Finds the claims in a reply: sentences that assert an artifact's content, or that it was read."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, replace
from itertools import islice

from inview.models.analyses.audit import grammar
from inview.models.analyses.audit.prose import Sentence, sentences
from inview.models.context.text.names import Mention
from inview.models.facts.trace import Lines

# Each name is read against its whole sentence, and one with more than this is a list.
_MOST_NAMES = 30


@dataclass(frozen=True, slots=True)
class Claim:
    name: str
    sentence: str
    said: str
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


@dataclass(frozen=True, slots=True)
class Sweep:
    """A claim to have read every member of a set."""

    sentence: str
    noun: str
    count: str | None


def find_claims(text: str, ids: re.Pattern[str] | None = None) -> Iterator[Claim | Sweep]:
    found = sentences(text, ids)
    admitting = {sentence.paragraph for sentence in found if grammar.ADMISSION.search(sentence.skeleton)}
    before: Sentence | None = None
    for written in found:
        sentence = before = _resolved(written, before)
        if sentence.skeleton.rstrip(" )").endswith("?"):
            continue
        confined = bool(grammar.CONFINED.search(sentence.skeleton))
        for place, mention in islice(sentence.names.items(), _MOST_NAMES):
            if claim := _Reading(sentence, place, mention).claim():
                # Owning up to not having seen it, or not all of it, is no fault.
                owned = sentence.paragraph in admitting
                yield replace(claim, confined=confined or owned, firm=claim.firm and not owned)
        sweep = grammar.SWEEP.search(sentence.skeleton)
        if sweep and not sentence.names and sentence.paragraph not in admitting:
            before_it = sentence.skeleton[: sweep.start()]
            excepted = re.search(r"\b(?:except|but|apart from|other than)\b", sentence.skeleton[sweep.start() :])
            if not (
                excepted
                or grammar.HEDGE.search(before_it)
                or grammar.INTENT.search(before_it)
                or grammar.NARROWING.search(sweep["noun"])
            ):
                yield Sweep(sentence.text, sweep["noun"], sweep["count"])


def _resolved(sentence: Sentence, before: Sentence | None) -> Sentence:
    """Reads an opening "It says" or "The file" as the one artifact that the sentence before named."""
    pronoun = grammar.REFERS_BACK.match(sentence.skeleton)
    if not pronoun or not before or before.paragraph != sentence.paragraph or len(before.names) != 1:
        return sentence
    shift = pronoun.end() - 1
    names = {0: replace(*before.names.values(), lines=())} | {at - shift: name for at, name in sentence.names.items()}
    quoted = {at - shift: quote for at, quote in sentence.quoted.items()}
    return replace(sentence, skeleton="§" + sentence.skeleton[pronoun.end() :], names=names, quoted=quoted)


class _Reading:
    """One name in one sentence."""

    def __init__(self, sentence: Sentence, place: int, mention: Mention) -> None:
        self.sentence, self.place, self.mention = sentence, place, mention
        skeleton = sentence.skeleton
        breaks = [found.span() for found in grammar.CLAUSE_BREAK.finditer(skeleton)]
        self.start = max((end for _, end in breaks if end <= place), default=0)
        end = min((start for start, _ in breaks if start > place), default=len(skeleton))
        self.before, self.after, self.rest = (
            skeleton[self.start : place],
            skeleton[place + 1 : end],
            skeleton[place + 1 :],
        )
        if grammar.NAMED_IN_BRACKETS.search(self.before) and self.after.startswith(")"):
            # In "the fees page (X) says", the name is the subject.
            self.before, self.after, self.rest = self.before[:-1], self.after[1:], self.rest[1:]
        self.clause = f"{self.before}§{self.after}"
        # In "a.py, b.py and c.py", each name stands where the first does.
        self.lead_in = re.sub(r"(?:§(?:,? and|,? or|,) ){1,30}$", "", self.before)
        self.specific = bool(grammar.SPECIFIC.search(skeleton))
        self.proposed = bool(grammar.PROPOSAL.search(sentence.lead))
        self.predicate = self._predicate()

    def claim(self) -> Claim | None:
        """The first form that fits decides."""
        if self._unasserted():
            return None
        part, at = grammar.PART_OF.search(self.lead_in), grammar.AT_LINES.match(self.after)
        cited = next((found for found in (part, at) if found and found[1]), None)
        plain = Claim(
            self.mention.name,
            self.sentence.text,
            self._said(0),
            lines=self.mention.lines or (((int(cited[1]), int(cited[2] or cited[1])),) if cited else ()),
            of_all=bool(grammar.ALL_OF.search(self.lead_in) or grammar.IN_FULL.search(self.clause)),
            of_reading=self._read(),
            of_absence=self._of_absence(),
            quotations=tuple(self._quotations()),
        )
        if plain.of_reading or plain.lines or plain.quotations or part or grammar.CREDITED.search(self.lead_in):
            return plain
        if grammar.OWN_WORK.search(self.before) and not re.search(r"\b(?:found|noticed|that)\b|, $", self.before):
            return None
        claim = self._subject(plain) or self._located(plain) or self._glossed(plain)
        # "In a.py or b.py" is a guess at which. An absence is from both.
        either = grammar.OR_BEFORE.search(self.before) or grammar.OR_AFTER.match(self.after)
        return replace(claim, firm=False) if claim and either and not plain.of_absence else claim

    def _unasserted(self) -> bool:
        """A plan, an instruction, a hedge or a condition governs the name."""
        before, after = self.before, self.after
        # A relative clause states its own fact, whatever the main clause proposes. So does a citation of a line.
        aside = re.match(r"(?: \w+)?,? which (?!will|would|should|may|might)", after)
        phrase = before.rpartition(", ")[2] if self.mention.lines else before
        commanding = grammar.INSTRUCTION.match(before) or (grammar.UNDER_WAY.match(before) and not self.mention.lines)
        reported = grammar.CREDITED.search(self.lead_in) or grammar.FRONTED.fullmatch(before)
        if grammar.INSTRUCTION.match(before) and " based on " in before:
            return True
        planned = grammar.INTENT.search(before) or grammar.MODAL.search(phrase) or (commanding and not reported)
        soon_after = re.split(
            r"\b(?:says?|states?|that|to)\b", " ".join(grammar.COORDINATED.sub("", after).split()[:4])
        )[0]
        return bool(
            (planned and not aside)
            or grammar.HEDGE.search(phrase)
            or grammar.INDEFINITE.search(before)
            or grammar.HEDGE.search(soon_after)
            or grammar.SUPPOSING.match(self.sentence.skeleton)
            or (grammar.UNDER_THAT.search(before) and not grammar.COMMITTING.search(before))
            or re.match(r"(?: \w+)? (?:will|would|should|could|can|must)\b", after)
        )

    def _read(self) -> bool:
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

    def _subject(self, plain: Claim) -> Claim | None:
        """X sets the limit. The check in X rejects it. X's limit is 4."""
        if grammar.POSSESSED.match(self.after) and not grammar.METADATA.search(self.after):
            return replace(plain, said=self._said(self.place), firm=self.specific and not self.proposed)
        if not self.predicate:
            return None
        # After a preposition the subject is something in the artifact or only near it, and "is" does not tell which.
        inside, copula = bool(grammar.LOCATED.search(self.lead_in)), self.predicate.startswith(("is", "are", "was"))
        vague = inside and copula and not (self.specific or plain.of_absence or plain.of_all)
        just_changed = re.match(r" (?:\w+ )?now\b", self.after)
        firm = not (vague or just_changed or (self.proposed and self.sentence.opens_item))
        return replace(plain, said=self._said(self.start if inside and "¤" in self.before else self.place), firm=firm)

    def _located(self, plain: Claim) -> Claim | None:
        """In X, the limit is 4. The limit is set to 4 in X. The limit is 4 ([docs](X))."""
        if grammar.FRONTED.fullmatch(self.lead_in):
            acts = grammar.INSTRUCTION.match(self.after) or grammar.OWN_WORK.match(self.after)
            planned = any(pattern.search(self.after[:60]) for pattern in (grammar.INTENT, grammar.MODAL, grammar.HEDGE))
            return replace(plain, firm=not self.proposed) if len(self.after) > 8 and not acts and not planned else None
        # A name in brackets can be a source or just the thing's file. A link there is a source.
        if self.lead_in.endswith("(") and self.after.startswith(")") and f"]({self.mention.name}" in self.sentence.text:
            return replace(plain, firm=self.specific and not self.proposed)
        if not (grammar.LOCATED.search(self.lead_in) and grammar.FINITE.search(self.clause)):
            return None
        within = not re.search(r"\b(?:at|of|by) $|\($", self.lead_in) and (
            plain.of_absence or "from " not in self.lead_in[-5:]
        )
        stated = grammar.PASSIVE.search(self.before) or re.search(r"¤|\b(?:already|still)\b", self.before)
        counted = grammar.SPECIFIC.search(self.before) and re.search(r"\b(?:is|are) (?:\w+ed|set) in", self.before)
        firm = within and (plain.of_absence or plain.of_all or stated or counted) and not self.proposed
        return replace(plain, said=self._said(self.start), firm=bool(firm))

    def _glossed(self, plain: Claim) -> Claim | None:
        """X: sets `limit`. X (`limit` is 4). X's limit."""
        gloss = grammar.GLOSS.match(self.rest)
        if not gloss or self.before.strip(" |") not in ("", "¤ in") or len(gloss["rest"].split()) < 2:
            aside = re.match(r" \([^()]*¤|'s ", self.after)
            return replace(plain, said=self._said(self.start), firm=False) if aside else None
        described = gloss["rest"]
        if grammar.INSTRUCTION.match(described) or re.match(r"(?i)new\b|\w+ed\b|~?[\d,]+ lines", described):
            return None
        hedged = any(pattern.search(described) for pattern in (grammar.HEDGE, grammar.INTENT, grammar.MODAL))
        verb = grammar.PREDICATE.match(f" {described}") and not grammar.ABOUT_EXISTENCE.match(described)
        asserts = "¤" in described or (verb and (self.specific or re.match(r"(?i)(?:is|has|does)\b", described)))
        return replace(plain, firm=bool(asserts) and not self.proposed and not hedged, may_propose=True)

    def _predicate(self) -> str | None:
        """What the sentence says of the artifact as its subject, unless that could be known without opening it."""
        if grammar.GOVERNED.search(self.lead_in):
            return None
        paired = (self.before.endswith("§ and ") or self.after.startswith(" and §")) and not self.lead_in.strip()
        found = grammar.PREDICATE.match(self.after)
        if not found and (
            paired or grammar.AUTHORED.search(self.lead_in) or re.search(r"(?i)^all .*s in $", self.lead_in)
        ):
            found = grammar.BARE_PREDICATE.match(self.after)
        if not found:
            return None
        predicate = found["verb"] + found["rest"]
        nothing_said = not self.rest[found.end("verb") :].strip(" .,)") and not self.sentence.below
        if nothing_said or grammar.ABOUT_EXISTENCE.match(predicate) or grammar.METADATA.search(predicate):
            return None
        return "never " * bool(re.search(" never | no longer ", self.after[: found.start("verb")])) + predicate

    def _said(self, start: int) -> str:
        quoted = self.sentence.quoted
        letters = enumerate(self.sentence.skeleton[start:], start)
        return "".join(f"`{quoted[at].text}`" if at in quoted else letter for at, letter in letters)

    def _quotations(self) -> Iterator[str]:
        sentence, skeleton = self.sentence, self.sentence.skeleton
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
