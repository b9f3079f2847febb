"""The line numbers that tools put in front of a file's lines, such as `12→`, `12<tab>`, `12 | ` and `12: `.

The patterns stand side by side because each job can afford a different mistake. Most start with the line
break, which is found several times sooner than `^`.
"""

import re

_NUMBER = "[0-9]{1,7}"
_PADDING = " {0,8}"

# What `cat -n` and read tools print. Other text seldom starts so, and one such line is proof. RE2 can also read it.
LISTING_PREFIX = rf"{_PADDING}{_NUMBER}[→\t]"
# Any style. Ordinary text can look like this, so only many such lines are proof.
_ANY_PREFIX = re.compile(rf"\n{_PADDING}({_NUMBER})(?:→|\t| ?\|(?: |$)|: )", re.MULTILINE)
# Also `12|text`. To remove too much does no harm when both sides of a comparison lose it.
_POSSIBLE_PREFIX = re.compile(rf"\n{_PADDING}\d{{1,7}}(?:→|\t| ?\| ?|: )")
# What `grep -n` prints for one file: `12:` before a hit, and `12-` before a line near it.
_HIT_PREFIX = re.compile(rf"\n({_NUMBER})[:-]")


def starts_as_listing(text: str) -> bool:
    return bool(re.match(LISTING_PREFIX, text))


def line_numbers(text: str) -> list[int]:
    return list(map(int, _ANY_PREFIX.findall(f"\n{text}")))


def hit_numbers(text: str, start: int = 0) -> list[int]:
    return list(map(int, _HIT_PREFIX.findall(f"\n{text}", start)))


def without_line_numbers(text: str) -> str:
    return _POSSIBLE_PREFIX.sub("\n", f"\n{text}")[1:]
