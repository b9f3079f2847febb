"""Finds code or text that a reply shows as what exists, though no input had held its lines.

Most lines that no input holds are plans and proposals. So the words that lead to a fence must present it as existing,
and lines that the agent writes or runs, at any time, are its own.
"""

import re
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass

from ahocorasick_rs import AhoCorasick

from inview.models.analyses.audit import grammar
from inview.models.analyses.audit.claims import Claim
from inview.models.analyses.audit.prose import Sentence, read_sentences
from inview.models.analyses.origins.tracing import ValueOrigin
from inview.models.context.reconstruction import Reconstruction
from inview.models.context.steps import Step
from inview.models.context.text.matching import letters_of, without_remark
from inview.models.context.text.patterns import lazy_pattern
from inview.models.facts import runs

_FENCE = lazy_pattern(r"^[ \t]*```(?P<language>[^\n]*)\n(?P<body>.*?)^[ \t]*```", re.MULTILINE | re.DOTALL)
_COMMANDS_OR_CHANGES = lazy_pattern(r".*(?:bash|shell|console|diff|patch|mermaid|pseudo)|(?:z?sh|cmd|tool\w*)$")
_PLAIN = ("", "text", "txt", "plaintext")
_SKETCH = lazy_pattern(r"^\s*>>> |[→⟶├└▼]|\b(?:foo\b|(?:some|my|your)[A-Z_])", re.MULTILINE)
_LINE_NUMBER = lazy_pattern(r"^ {0,8}[0-9]{1,7}(?:[:\t→]| ?\|)", re.MULTILINE)
_COMMENT_OR_GAP = lazy_pattern(r"#|//|/?\*|\"\"\"|.*(?:\.\.\.|…)")
_CODE = lazy_pattern(r"^[ \t]*(?:def|class|func|function|fn|return|import) \w", re.MULTILINE)
_FEWEST_LETTERS = 8


@dataclass(frozen=True, slots=True)
class _ShownCode:
    """A fence that is presented as existing."""

    step: Step
    block: int
    lead: Sentence
    name: str | None
    line_count: int
    numbered: bool
    made_up: list[str]

    def is_mostly(self, lines: list[str]) -> bool:
        """Whether these lines are too much of it to be slips in copying."""
        if len(lines) >= 2 and self.numbered:
            return True
        fewest = 1 if self.name else 2
        return len(lines) >= fewest and (2 * len(lines) >= self.line_count or len(lines) >= 3)


def shown_claims(facts: Reconstruction, origins: list[ValueOrigin]) -> dict[int, list[Claim]]:
    """The claims that such fences make, by the block of their reply."""
    lines_by_block: dict[int, list[ValueOrigin]] = defaultdict(list)
    for origin in origins:
        if origin.value.kind == "code" and origin.value.argument is None and origin.block is not None:
            lines_by_block[origin.block].append(origin)
    excerpts = [excerpt for block, lines in lines_by_block.items() for excerpt in _excerpts(facts, block, lines)]
    known_from = _first_known(facts, {_key(line) for excerpt in excerpts for line in excerpt.made_up})
    claims = defaultdict(list)
    for excerpt in excerpts:
        step = excerpt.step.number
        unseen = tuple(line for line in excerpt.made_up if known_from.get(_key(line), step + 1) > step)
        if excerpt.is_mostly(list(unseen)):
            assertion = "\n".join((excerpt.lead.text, *unseen))
            claim = Claim(excerpt.name or "", excerpt.lead.text, assertion, unseen_lines=unseen)
            claims[excerpt.block].append(claim)
    return claims


def _excerpts(facts: Reconstruction, block: int, origins: list[ValueOrigin]) -> Iterator[_ShownCode]:
    if not any(origin.made_up for origin in origins):
        return
    step = origins[0].step
    text = facts.trace.blocks[block].text
    fences = list(_FENCE.finditer(text))
    calls_a_tool = bool(facts.trace.of_kind(step.call.output, "tool_call"))
    prose_start = 0
    for fence in fences:
        before = read_sentences(text[prose_start : fence.start()])
        prose_start = fence.end()
        language = fence["language"].strip().lower()
        numbered = len(_LINE_NUMBER.findall(fence["body"])) >= 2
        if not before or _COMMANDS_OR_CHANGES.match(language) or (_SKETCH.search(fence["body"]) and not numbered):
            continue
        at_work = calls_a_tool or (block in facts.tool_calls and fence is not fences[-1])
        is_code = numbered or language not in _PLAIN or bool(_CODE.search(fence["body"]))
        if not _presents_as_existing(before, at_work=at_work and is_code, numbered=numbered):
            continue
        inside = (origin for origin in origins if fence.start() <= origin.value.start < fence.end())
        lines = [origin for origin in inside if _can_be_looked_up(origin.value.text)]
        made_up = [origin.value.text for origin in lines if origin.made_up]
        names = {mention.name for mention in before[-1].names.values()}
        name = names.pop() if len(names) == 1 else None
        excerpt = _ShownCode(step, block, before[-1], name, len(lines), numbered, made_up)
        if excerpt.is_mostly(made_up):
            yield excerpt


def _presents_as_existing(before: list[Sentence], *, at_work: bool, numbered: bool) -> bool:
    """Whether the prose before a fence says that the fence is what exists.

    An agent that is still at work changes things with tools, so code that it does not propose is code that it quotes.
    In an answer, a file's name alone often leads to what the reader should write there.
    """
    lead = before[-1]
    words = grammar.LOOKING.sub("", lead.skeleton)
    if words.rstrip().endswith("?") or grammar.NOT_YET_THERE.search(words) or grammar.PROPOSAL.search(lead.lead):
        return False
    if any(pattern.search(words) for pattern in (grammar.HEDGE, grammar.INTENT, grammar.MODAL, grammar.PROPOSAL)):
        return False
    if grammar.INSTRUCTION.match(words) or grammar.ADMISSION.search(words):
        return False
    if grammar.AS_IT_STANDS.search(words) and (
        lead.names or lead.quoted or numbered or grammar.SOME_TEXT.search(words)
    ):
        return True
    if any(grammar.WILL_CHANGE.search(sentence.skeleton) for sentence in before[-2:]):
        return False
    return at_work or (bool(lead.names) and (numbered or any(name.lines for name in lead.names.values())))


def _can_be_looked_up(line: str) -> bool:
    return not _COMMENT_OR_GAP.match(_LINE_NUMBER.sub("", line).strip()) and len(_key(line)) >= _FEWEST_LETTERS


def _key(line: str) -> str:
    """The line's letters, which stay the same when it is wrapped, quoted or remarked on."""
    return letters_of(without_remark(_LINE_NUMBER.sub("", line)))


def _first_known(facts: Reconstruction, keys: set[str]) -> dict[str, int]:
    """For each line that some block has, the step from which it was known. The agent's own are known from the start."""
    if not keys:
        return {}
    own = {number for step in facts.steps for number in runs.members(step.call.output)}
    steps_by_text: dict[str, int] = {}
    for number, step in facts.first_step_by_block.items():
        block = facts.trace.blocks[number]
        call = facts.tool_calls.get(number)
        if call and call.block == number and not call.answer:
            steps_by_text["\n".join(map(str, call.arguments.values()))] = 0
        elif number not in own and block.kind not in ("reply", "reasoning", "tool_call"):
            steps_by_text[block.text] = min(step.number, steps_by_text.get(block.text, step.number))
    matcher = AhoCorasick(sorted(keys))
    first: dict[str, int] = {}
    for text, since in steps_by_text.items():
        letters = letters_of(_LINE_NUMBER.sub("", text.replace("\\n", "\n").replace("\\t", "\t")))
        for key in matcher.find_matches_as_strings(letters, overlapping=True):
            first[key] = min(since, first.get(key, since))
    return first
