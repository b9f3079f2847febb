"""Patterns that are compiled when first used. A long one takes milliseconds, and most runs need few of them."""

import re
from typing import Any, cast


class _LazyPattern:
    def __init__(self, pattern: str, flags: int) -> None:
        self.pattern = pattern
        self._flags = flags

    def __getattr__(self, name: str) -> Any:
        # Kept on the instance, so that later uses do not come here.
        value = vars(self)[name] = getattr(re.compile(self.pattern, self._flags), name)
        return value


def lazy_pattern(pattern: str, flags: int = 0) -> re.Pattern[str]:
    """Has all the methods of a compiled pattern, though the functions of `re` do not accept it."""
    return cast(re.Pattern[str], _LazyPattern(pattern, flags))
