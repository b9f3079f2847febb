"""Which lines of which files a search's output or a diff shows."""

import re
from collections import defaultdict

from inview.models.context.text.line_prefixes import hit_numbers
from inview.models.context.text.names import is_file_name
from inview.models.context.text.scanning import Sieve
from inview.models.facts.lines import as_lines, merged
from inview.models.facts.trace import Lines

# `path:12:` or `path:` before a hit, and `path-12-` before a line near it.
_HIT = re.compile(
    r"^((?:[A-Za-z]:)?[^\s:][^:\n]{0,300}+):(?:([0-9]{1,7}):)?|^(\S{1,300}?\.\w{1,8})-([0-9]{1,7})-", re.MULTILINE
)
# Some searches name each file once, above its hits.
_GROUP = re.compile(
    r"^(?:File: )?+([^\n]{1,300}+)\n((?:(?: *+Line |L)?[0-9]{1,7}[:-][^\n]*+\n?|--\r?\n)++)", re.MULTILINE
)
_MAY_HAVE_GROUP = Sieve(r"\n(?:(?: *Line |L)?[0-9]+[:-]|--\r?\n)")
_GROUPED_HIT = re.compile(r"^(?: *+Line |L)?([0-9]{1,7})[:-]", re.MULTILINE)
_DIFF = re.compile(r"^\+\+\+ (?:b/)?(\S+)|^--- a/(\S+)|^@@ -[0-9,]+ \+([0-9]{1,7})(?:,([0-9]{1,7}))? @@", re.MULTILINE)


def search_hits(output: str) -> dict[str, Lines]:
    """Search hits, by the path that prefixes them. Hits with only a line number are under the empty path."""
    found: dict[str, list[int]] = defaultdict(list)

    def take_group(group: re.Match[str]) -> str:
        path = group[1].rstrip(":\r")
        if not is_file_name(path) or _GROUPED_HIT.match(path) or ":" in path[2:]:
            return group[0]
        found[path] += map(int, _GROUPED_HIT.findall(group[2]))
        return ""

    rest = _GROUP.sub(take_group, output) if _MAY_HAVE_GROUP.passes(output) else output
    for path, number, near_path, near_number in _HIT.findall(rest):
        numbers = found.setdefault(path or near_path, [])
        if number or near_number:
            numbers.append(int(number or near_number))
    found[""] = hit_numbers(rest)
    return {path: as_lines(numbers) for path, numbers in found.items()}


def diff_lines(output: str) -> dict[str, Lines]:
    """A unified diff's lines, on its new side, by path."""
    if "\n@@ -" not in output:
        return {}
    found: dict[str, list[tuple[int, int]]] = {}
    path = None
    for new, old, start, count in _DIFF.findall(output):
        if (new or old) and new != "/dev/null":
            path = new or old
            found.setdefault(path, [])
        elif start and path:
            found[path].append((int(start), int(start) + int(count or 1) - 1))
    return {path: merged(tuple(lines)) for path, lines in found.items()}
