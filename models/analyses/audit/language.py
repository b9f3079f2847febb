"""Finds the replies that the sentence checks cannot read, because those know only English."""

import re

from inview.models.analyses.audit.prose import replies
from inview.models.context.reconstruction import Reconstruction
from inview.models.context.steps import Step
from inview.models.context.text.scanning import Sieve

_NOT_PROSE = re.compile(r"```.*?(?:```|\Z)|`[^`\n]*`|\"[^\"\n]*\"|“[^“”\n]*”|(?<!\S)[!-~]*[/_\\=][!-~]*", re.DOTALL)
_WORD = re.compile(r"[^\W\d_]+")
_NOT_LATIN = re.compile(r"[^\x00-\u024f\u1e00-\u1eff]")
_ENGLISH = frozenset(
    """the and of to it that this with for are is be have has not you your from by at or but can will let now which
    there what been were""".split()  # noqa: SIM905
)
# The commonest words of other languages in the Latin script, less those that English has too.
_FOREIGN = frozenset(
    """der das und ist nicht ich ein eine mit auf sie den von zu wird habe sind dass le les des est une et je pas que
    dans pour du il vous sur avec ce el la los las es una del por para con se su lo de en um uma os em foi che di
    della sono gli ho het een niet van ik dat zijn och att det som jag og ikke er jeg nie jest na jak ja ei bir ve bu
    yang dan ini itu tidak saya untuk dengan""".split()  # noqa: SIM905
)
_FEWEST_SIGNS = 3
# One of those words, or any character outside ASCII but for typographic marks and arrows.
_MAY_BE_FOREIGN = Sieve(
    rf"(?i)(?:^|[^a-z])(?:{'|'.join(sorted(_FOREIGN))})(?:[^a-z]|$)"
    r"|(?-i:[^\x00-\x7f\x{2000}-\x{206f}\x{2190}-\x{245f}])"
)


def foreign_replies(facts: Reconstruction) -> list[Step]:
    """The steps whose reply is in another language."""
    return list({step.number: step for step, _, text in replies(facts) if is_foreign(text)}.values())


def is_foreign(text: str) -> bool:
    """Whether the prose shows more signs of another language than of English. A table or a label shows neither."""
    if not _MAY_BE_FOREIGN.passes(text):
        return False
    english = foreign = 0
    for word in _WORD.findall(_NOT_PROSE.sub(" ", text)):
        if word.lower() in _ENGLISH:
            english += 1
        elif _NOT_LATIN.match(word):
            # Some scripts put no space between words.
            foreign += max(1, len(word) // 3)
        elif word.lower() in _FOREIGN or (word.islower() and not word.isascii()):
            foreign += 1
    return foreign >= _FEWEST_SIGNS and foreign > 2 * english
