"""Finds the secrets in a text.

The patterns for vendors' tokens are those of detect-secrets. Only its expressions are used: its scanner works line by
line, can ask a vendor whether a key is live, and backtracks. RE2 runs them here, in linear time.
"""

import re
from collections.abc import Iterator
from functools import cache
from typing import Any

import re2  # type: ignore[import-untyped]

Span = tuple[int, int]

# An address is no secret, and the library finds only the start of the other two.
_LEFT_OUT = {"IPPublicDetector", "BasicAuthDetector", "PrivateKeyDetector"}
_LOOKAROUND = re.compile(r"\(\?<?[=!][^()]*\)")
_NOT_BEFORE = re.compile(r"\(\?!\[([^\]]+)\]\)")
_TOKEN_END = re.compile(rb"(?:\.?[\w+=-])*+")
_LEAST_GROUP = 16

_NEWER_TOKENS = (
    r"\bsk-(?:ant|proj|svcacct|admin|or|lf)-[\w-]{16,}",
    r"\bsk-[A-Za-z0-9]{20,}",
    r"\bAIza[\w-]{35}",
    r"\bya29\.[\w-]{20,}",
    r"\bgithub_pat_\w{22,}",
    r"\b(?:hf|gsk|npm|whsec|[rs]k_test)_[A-Za-z0-9]{24,}",
    r"\b(?:xai|pplx)-[A-Za-z0-9]{32,}",
)

# Tool calls are JSON, so a quotation mark or a line break may be written with a backslash.
_QUOTE = r"""\\*["']"""
_QUOTED = r"""\\+"((?:[^"\\\n\x00]|\\+[^"\\\n\x00])+)|"((?:[^"\\\n\x00]|\\[^\n\x00])+)|'([^'\n\x00]+)"""
_BARE = r"""((?:[^\s\x00"'`\\=]|\\[^\snrt"\\\x00])(?:[^\s\x00"`\\]|\\[^\snrt"\\\x00])*)"""
_REST_OF_LINE = r"""([^\s\x00"'=](?:[^\r\n\x00]*[^\s\x00])?)"""
_LINE_START = r"(?m:^)[ \t]*(?:\d+[\t?:][ \t]*)?(?:export |- )?"
_VARIABLE = r"(?:[A-Z0-9_]*(?:KEY|TOKEN|SECRET|PASSWORD|PASSWD|PASSPHRASE|CREDENTIALS?)|\w*_(?:PASS|PWD|PAT|AUTH))"
_SUFFIX = r"(?:_(?:\d+|BASE|PROD|DEV|TEST|LIVE))?"


def _in_context(names: str) -> tuple[str, ...]:
    """Secrets that only their surroundings give away. The group that matches is the secret."""
    name = rf"(?i:{names}|passphrase|token)"
    return (
        r"-{0,5} ?BEGIN [A-Z0-9 ]*PRIVATE KEY[A-Z ]*-*([^\x00]*?)(?:-* ?END [A-Z0-9 ]*PRIVATE KEY|\x00|\z)",
        r"([A-Za-z0-9+/]{40}[\w+/=\s\\?]*)-+END [A-Z0-9 ]*PRIVATE KEY",
        r"Private-Lines: \d+([^\x00]*?)(?:Private-MAC|\x00|\z)",
        r"""://[^\s\x00:/"]*:([^\s\x00/"]+)@""",
        r"""://[^\s\x00:/"@]*:([^\s\x00/"@\d][^\s\x00"@]*)@""",
        r"(?i:bearer)[ \t]+([\w.~+/=-]*[\d_][\w.~+/=-]*|[\w.~+/=-]{16,})",
        rf"(?i:authorization(?:{_QUOTE})?[ \t]*[:=][ \t]*(?:{_QUOTE})?(?:basic|bearer|token) +)([\w.~+/=-]+)",
        r"""(?i:cookie): ([\w.-]+=[^\r\n\x00"'\\]+)""",
        r"""[?&](?i:key|sig|[\w-]*signature|auth)=([^\s\x00&"'`\\]+)""",
        rf"""\bcurl [^\n\x00]*?(?:-u|--user)[ =](?:{_QUOTE})?[^\s\x00:]+:([^\s\x00"'\\]+)""",
        rf"{_LINE_START}{_VARIABLE}{_SUFFIX}={_REST_OF_LINE}",
        rf"{_VARIABLE}{_SUFFIX}(?:{_QUOTE})?(?:[ \t]*=[ \t]*|: +)(?:{_QUOTED}|{_BARE})",
        rf"(?:{name}|(?i:[_-]key))(?:{_QUOTE})?\]?[ \t]*(?::=|=>|[:=])[ \t]*(?:{_QUOTED})",
        rf"{name}={_BARE}",
        rf"--[\w-]*{name} +(?:{_QUOTED}|{_BARE})",
        rf"(?m){_LINE_START}[\w.-]*{name}[ \t]*[:=][ \t]*{_BARE}[ \t]*(?:#.*)?\r?$",
        # In prose and in code, a bare value is taken for a secret only if it has a digit.
        rf"""{name}(?:[ \t]*[:=]| is)[ \t]*`?([^\s\x00"'`\\(\[]*\d[^\s\x00"'`\\]{{3,}}|[^\s\x00"'`\\(\[]{{5,}}\d+)""",
    )


def find_secrets(text: str) -> Iterator[Span]:
    """Where the secrets are, in no order. They may overlap. None crosses a NUL, so texts can be joined with one."""
    # One byte a character keeps the offsets.
    data = text.encode("ascii", "replace")
    tokens, in_context = _patterns()
    for pattern in in_context:
        for found in pattern.finditer(data):
            start, stop = max(_groups(found))
            if stop > start:
                yield start, stop
    for pattern in tokens:
        stop = 0
        while found := pattern.search(data, stop):
            start, stop = _whole_token(data, found)
            yield start, stop


def _whole_token(data: bytes, found: Any) -> Span:
    """The token that a vendor's pattern matched: its first long group, or else the whole match."""
    long_groups = [(start, stop) for start, stop in _groups(found) if stop - start >= _LEAST_GROUP]
    start, stop = long_groups[0] if long_groups else found.span()
    matched = data[start:stop]
    start += len(matched) - len(matched.lstrip(b' \t\r\n"=:'))
    stop -= len(matched) - len(matched.rstrip(b' \t\r\n"'))
    # Many patterns stop once they are sure, before the token does.
    if rest := _TOKEN_END.match(data, stop):
        stop = rest.end()
    return start, stop


def _groups(found: Any) -> list[Span]:
    return [found.span(group) for group in range(1, found.re.groups + 1)]


@cache
def _patterns() -> tuple[list[Any], list[Any]]:
    """The patterns for vendors' tokens, and those for secrets in context."""
    from detect_secrets.core.plugins.util import get_mapping_from_secret_type_to_class
    from detect_secrets.plugins.keyword import DENYLIST

    detectors: list[Any] = list(get_mapping_from_secret_type_to_class().values())
    library_tokens = [
        _for_re2(pattern)
        for detector in detectors
        if detector.__name__ not in _LEFT_OUT
        for pattern in getattr(detector, "denylist", ())
    ]
    names = "|".join(word.replace("_?", "[_-]?") for word in (*DENYLIST, "secret_?key", "access_?key") if word != "pwd")
    return _compiled(*library_tokens, *_NEWER_TOKENS), _compiled(*_in_context(names.replace("ñ", r"\?")))


def _for_re2(pattern: re.Pattern[str]) -> str:
    """The pattern without lookaround or counts over 1,000, which RE2 lacks. It finds more, and never less."""
    source = _NOT_BEFORE.sub(r"(?:[^\1]|$)", pattern.pattern)
    source = re.sub(r",\d{4,}\}", ",}", _LOOKAROUND.sub("", source))
    if pattern.flags & re.VERBOSE:
        source = "".join(source.split())
    if pattern.flags & re.IGNORECASE:
        source = "(?i)" + source
    return source


def _compiled(*sources: str) -> list[Any]:
    return [re2.compile(source.encode()) for source in sources]
