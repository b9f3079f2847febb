"""The output of programs that were run on a pattern of files, found by a file that the pattern covers.

A run can hold thousands of such results, and as many claims. So a claim is held only against the patterns that share
a piece with its file's name, and against those of their results that have one of its terms.
"""

import re
from collections import Counter, defaultdict
from collections.abc import Callable, Iterable
from fnmatch import fnmatchcase
from functools import cache, cached_property

from inview.models.context.deliveries.delivery import Delivery, How
from inview.models.context.text.scanning import StringFinder
from inview.models.context.text.terms import Terms

SEARCHES = (How.SEARCH, How.NAME_MATCH)

_TermsOf = Callable[[Delivery], Iterable[str]]


class PatternResults:
    """What came of the commands that were run on one pattern. Each list of blocks is sorted."""

    def __init__(self, deliveries: list[Delivery], terms_of: _TermsOf) -> None:
        self._terms_of = terms_of
        self._by_term = cache(self._blocks_by_term)
        self.by_block: dict[int, list[Delivery]] = defaultdict(list)
        for delivery in sorted(deliveries, key=lambda delivery: delivery.block):
            self.by_block[delivery.block].append(delivery)

    def asking_for(self, how: How, terms: Iterable[str]) -> list[list[int]]:
        """For each term, the results of one kind of search that asked for it."""
        return [self._by_term(how).get(term, []) for term in terms]

    def telling_of(self, claimed: Terms) -> list[list[int]]:
        """Lists that hold all the output of other programs that may tell of what is claimed."""
        lists = sorted((self._by_term(None).get(term, []) for term in claimed), key=len)
        # To state some of several terms takes two of them, so the commonest need not be followed.
        return [self._of_listed_files, *(lists[:-1] or lists)]

    @cached_property
    def _of_listed_files(self) -> list[int]:
        """The output of programs that were given a list in braces, and no wildcard."""
        return [
            number
            for number, deliveries in self.by_block.items()
            if any(one.how not in SEARCHES and "*" not in one.artifact for one in deliveries)
        ]

    def _blocks_by_term(self, search: How | None) -> dict[str, list[int]]:
        """For one kind of search, or else for all other programs."""
        blocks = defaultdict(list)
        for number, deliveries in self.by_block.items():
            wanted = [one for one in deliveries if one.how is search or (search is None and one.how not in SEARCHES)]
            for term in {term for delivery in wanted for term in self._terms_of(delivery)}:
                blocks[term].append(number)
        return blocks


class PatternIndex:
    """Deliveries by their shell-style pattern, found again by a name that it covers."""

    def __init__(self, deliveries: Iterable[tuple[str, Delivery]], terms_of: _TermsOf) -> None:
        """`terms_of` gives what a search asked for, or what another program printed."""
        by_pattern = defaultdict(list)
        for pattern, delivery in deliveries:
            by_pattern[pattern].append(delivery)
        self._results = cache(lambda pattern: PatternResults(by_pattern[pattern], terms_of))
        pieces = {pattern: re.findall(r"[^*?/]+", pattern.partition("[")[0]) for pattern in by_pattern}
        counts = Counter(piece for own in pieces.values() for piece in own)
        self._by_rarest_piece: dict[str, list[str]] = defaultdict(list)
        for pattern, own in pieces.items():
            self._by_rarest_piece[min(reversed(own), key=counts.__getitem__, default="")].append(pattern)
        self._finder = StringFinder(self._by_rarest_piece)

    def covering(self, name: str) -> list[PatternResults]:
        patterns = (pattern for piece in ("", *self._finder.found_in(name)) for pattern in self._by_rarest_piece[piece])
        return [self._results(pattern) for pattern in patterns if fnmatchcase(name, pattern)]
