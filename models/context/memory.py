"""Lets the analysis of a growing log use the work that was done when the log was shorter.

Nothing is kept unless a `Memory` is in use, and the functions here then only do their work. What is kept is shared
between analyses, so nobody may change it.
"""

from collections import defaultdict
from collections.abc import Callable, Hashable, Iterator, Sequence
from contextlib import contextmanager
from contextvars import ContextVar
from functools import wraps
from typing import Any, TypeVar, cast

T = TypeVar("T")
Context = TypeVar("Context")
Item = TypeVar("Item")
Function = TypeVar("Function", bound=Callable[..., Any])

_MISSING = object()


class Memory:
    """What the last analysis of one trace worked out. All that the next one does not ask for is forgotten."""

    def __init__(self) -> None:
        self.earlier: dict[Hashable, dict[Hashable, Any]] = defaultdict(dict)
        self.latest: dict[Hashable, dict[Hashable, Any]] = defaultdict(dict)

    @contextmanager
    def in_use(self) -> Iterator[None]:
        """For the work on one new analysis, in this thread."""
        self.earlier, self.latest = self.latest, defaultdict(dict)
        token = _in_use.set(self)
        try:
            yield
        finally:
            _in_use.reset(token)
            self.earlier.clear()


_in_use: ContextVar[Memory | None] = ContextVar("memory", default=None)


def remembered(function: Function) -> Function:
    """For a function whose result depends only on its arguments, which are given by position."""
    return _keyed_by_arguments(function, first=0)


def carried(function: Function) -> Function:
    """Like `remembered`, but the first argument, such as the trace, may be another object next time.

    The function may read of it only what the other arguments fix. `carrying.py` says what a step or a tool call fixes.
    """
    return _keyed_by_arguments(function, first=1)


def hand_over(name: Hashable, value: T) -> T | None:
    """Leaves a value for the next analysis, and gives what the last one left under that name."""
    memory = _in_use.get()
    if memory is None:
        return None
    memory.latest[hand_over][name] = value
    return cast(T | None, memory.earlier[hand_over].get(name))


def carried_map(function: Callable[[Context, Item], T], context: Context, items: Sequence[Item]) -> list[T]:
    """`function(context, item)` for each item. It is `carried` for a whole list, and goes by the items' identity."""
    results: list[T] = []
    old_items, old_results = hand_over(function, (items, results)) or ((), [])
    known = dict(zip(map(id, old_items), old_results, strict=False))
    results += [known[id(item)] if id(item) in known else function(context, item) for item in items]
    return results


def _keyed_by_arguments(function: Function, first: int) -> Function:
    @wraps(function)
    def recalled(*arguments: Any) -> Any:
        memory = _in_use.get()
        if memory is None:
            return function(*arguments)
        key = arguments[first:]
        result = memory.earlier[function].get(key, _MISSING)
        if result is _MISSING:
            result = memory.latest[function].get(key, _MISSING)
        if result is _MISSING:
            result = function(*arguments)
        memory.latest[function][key] = result
        return result

    return cast(Function, recalled)
