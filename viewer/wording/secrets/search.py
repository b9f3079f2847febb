"""Runs the rules over a text, in linear time. Two quick passes choose the few rules that are worth running."""

import re
from collections import Counter
from collections.abc import Iterator
from functools import cache
from math import log2
from typing import Any

import re2  # type: ignore[import-untyped]

from inview.viewer.wording.secrets.escapes import Span
from inview.viewer.wording.secrets.patterns import SecretRule, all_rules

MASK = "[masked]"

_TOKEN_END = re.compile(rb"(?:\.?[\w+=-])*+")
_LEAST_GROUP = 16
# What stands where a secret would, and is none: a variable, a template, a call, a type, an earlier mask.
_STAND_IN = re.compile(
    rf"{re.escape(MASK)}|\$(?:\{{|\([a-z]|[A-Z][A-Z_]{{2,}}\b|[a-z_]+\Z)|\{{[\w.]+\}}|\{{\{{|<[\w -]+>"
    r"""|(?:[a-z_]+|(?:[A-Za-z][a-z]+)+|\w+(?:\.\w+)+)[(\[](?:[)"']|:?[A-Za-z_.]*(?:[,()\]]|\Z))"""
    r"|(?:self|this|os|process|settings|config|args|options|env|req|request)\.[A-Za-z_]"
    r"|(?:None|null|nil|undefined|[Tt]rue|[Ff]alse|str|[Ss]tring|int|bool|bytes|await|new|\W{1,3}"
    r"|[A-Za-z_.]{0,40}(?i:password|token|key|secret)(?=[,)}]))[,;:)}]*\Z"
)
# What a sentence says of a password, in place of giving it.
_ORDINARY_WORD = re.compile(
    r"(?:[a-z-]+(?:ed|ing|ly|ble|ive|ory|ous|less|al|ent|en)|\d{1,3}|(?:in)?(?:correct|valid|secure)|un[a-z]+|wrong|right"
    r"|empty|blank|null|none|weak|strong|short|long|same|different|also|still|only|just|never|always|already|kept"
    r"|read|reset|shown|known|held|left|built|part|what|that|this|these|your|their|there|here|from|with|within|inside"
    r"|where|which|something|some|more|less|very|about|being|fine|good|safe|secret|plain|plaintext|default|necessary"
    r"|access|login|connect|unlock|enter|continue|make|verify|check|change|protect|authenticate|decrypt|encrypt|hash"
    r"|store|send|match|sign|string|password|either|neither|please|must|will|should|need|ready|complete)\Z",
    re.IGNORECASE,
)


def find_secrets(text: str) -> Iterator[Span]:
    """Where the secrets are, in no order. They may overlap."""
    # One byte a character keeps the offsets.
    data = text.encode("ascii", "replace")
    by_keyword, by_pattern = _rule_sets()
    for rule in by_keyword.chosen_for(data) + by_pattern.chosen_for(data):
        if rule.finds == "token":
            yield from _tokens(rule, data)
        else:
            yield from _values(rule, data, text)


def _tokens(rule: SecretRule, data: bytes) -> Iterator[Span]:
    stop = 0
    while found := _compiled(rule.regex).search(data, stop):
        long_groups = [(start, stop) for start, stop in _groups(found) if stop - start >= _LEAST_GROUP]
        start, stop = long_groups[0] if long_groups else found.span()
        matched = data[start:stop]
        start += len(matched) - len(matched.lstrip(b" \t\r\n\"'=:"))
        stop -= len(matched) - len(matched.rstrip(b" \t\r\n\"'.,;)"))
        # Many patterns stop once they are sure, before the token does.
        if rest := _TOKEN_END.match(data, stop):
            stop = rest.end()
        if _entropy(matched) >= rule.least_entropy:
            yield start, stop


def _values(rule: SecretRule, data: bytes, text: str) -> Iterator[Span]:
    for found in _compiled(rule.regex).finditer(data):
        start, stop = max(_groups(found))
        is_quoted = text[start - 1 : start] in ("'", '"', "`")
        if rule.finds == "word" and not is_quoted:
            stop = start + len(text[start:stop].rstrip(".,;:)”…"))
            if _ORDINARY_WORD.match(text[start:stop].strip("*_!?")):
                continue
        if stop > start and not _STAND_IN.match(text[start:stop]):
            yield start, stop


def _groups(found: Any) -> list[Span]:
    return [found.span(group) for group in range(1, found.re.groups + 1)]


def _entropy(token: bytes) -> float:
    shares = [count / len(token) for count in Counter(token).values()]
    return -sum(share * log2(share) for share in shares)


class _RuleSet:
    """Tells in one pass which of its rules a text calls for."""

    def __init__(self, rules: list[SecretRule]) -> None:
        self._rules = rules
        self._signs = re2.Set.SearchSet()
        for rule in rules:
            sign = f"(?i:{'|'.join(map(re.escape, rule.keywords))})" if rule.keywords else rule.regex
            self._signs.Add(sign.encode())
        self._signs.Compile()

    def chosen_for(self, data: bytes) -> list[SecretRule]:
        return [self._rules[number] for number in self._signs.Match(data) or ()]


@cache
def _rule_sets() -> tuple[_RuleSet, _RuleSet]:
    """The rules with keywords, and those without. One set for both would have many more states to build."""
    rules = all_rules()
    return _RuleSet([rule for rule in rules if rule.keywords]), _RuleSet([rule for rule in rules if not rule.keywords])


@cache
def _compiled(regex: str) -> Any:
    # RE2 would print an error whenever a text makes it turn to its slower engine, which finds the same.
    options = re2.Options()
    options.log_errors = False
    return re2.compile(regex.encode(), options)
