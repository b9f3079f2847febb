"""The lines that some spans cover, kept up to date as spans come and go."""

from bisect import bisect_left, bisect_right


class LineCover:
    """To add or remove a span costs time in its own lines at most, however many other spans there are."""

    def __init__(self) -> None:
        self.count = 0
        """How many lines are covered."""
        # The lines are cut into stretches: the first line of each, and how many spans cover it.
        self._starts = [0]
        self._depths = [0]
        # The lines at which the cover starts and stops, in turn.
        self._edges: list[int] = []

    def add(self, first: int, last: int) -> None:
        self._change(first, last, 1)

    def remove(self, first: int, last: int) -> None:
        """Takes out a span that was added."""
        self._change(first, last, -1)

    def has_any(self, first: int, last: int) -> bool:
        place = bisect_right(self._edges, first)
        return place % 2 == 1 or (place < len(self._edges) and self._edges[place] <= last)

    def has_all(self, first: int, last: int) -> bool:
        place = bisect_right(self._edges, first)
        return place % 2 == 1 and self._edges[place] > last

    def _change(self, first: int, last: int, by: int) -> None:
        if first > last:
            return
        for place in range(self._cut_at(first), self._cut_at(last + 1)):
            before = self._depths[place]
            self._depths[place] += by
            if before == 0 or self._depths[place] == 0:
                start, stop = self._starts[place : place + 2]
                self.count += by * (stop - start)
                self._toggle_edge(start)
                self._toggle_edge(stop)

    def _cut_at(self, line: int) -> int:
        """Makes a stretch start at the line, and gives its place."""
        place = bisect_left(self._starts, line)
        if place == len(self._starts) or self._starts[place] != line:
            self._starts.insert(place, line)
            self._depths.insert(place, self._depths[place - 1])
        return place

    def _toggle_edge(self, line: int) -> None:
        place = bisect_left(self._edges, line)
        if place < len(self._edges) and self._edges[place] == line:
            del self._edges[place]
        else:
            self._edges.insert(place, line)
