"""What common programs do with the files that they are given."""

import re
from typing import Literal, NamedTuple

from inview.models.context.text.names import is_url, mentions
from inview.models.facts.trace import Lines

Mode = Literal["print", "search", "match", "diff", "fetch", "write", "edit", "change", "use"]
# Stands for a file's last line.
END = 10**9
_ALL_LINES = ((1, END),)


class FileAccess(NamedTuple):
    """What one command does with one file.

    `edit` changes it with text that the command holds, and `change` with text that it does not.
    `match` is a search that prints only the names of the files that hold something.
    `use` is any other program, whose output may or may not tell of the file's content.
    """

    path: str
    mode: Mode
    window: Lines = _ALL_LINES
    """The lines asked for; empty when they are chosen by content or counted from the end."""
    most: int | None = None
    """The most lines that can come out."""
    most_bytes: int | None = None
    numbered: bool = False
    cwd: str | None = None


_WHOLE = {"cat", "nl", "bat", "less", "more", "type", "tac", "Get-Content", "gc", "zcat", "pdftotext"}
_SEARCH = {"grep", "egrep", "fgrep", "rg", "ag", "ack", "zgrep", "Select-String"}
_FILTER = {"sed", "awk", "jq", "yq", "cut", "sort", "uniq", "tr", "column", "strings", "xxd", "od"}
_PRINTING = _WHOLE | _FILTER | {"head", "tail"}
_LISTING = {
    "ls",
    "dir",
    "tree",
    "find",
    "fd",
    "wc",
    "stat",
    "du",
    "file",
    "echo",
    "printf",
    "pwd",
    "which",
    "Get-ChildItem",
}
_SILENT = {"test", "true", "false", "export", "set", "mkdir", "touch", "rm", "chmod", "sleep", "ln"}
_GIT_NAMES_ONLY = re.compile(r"--(?:stat|numstat|shortstat|name-only|name-status|quiet|check)\b")
_GROUPED_OPTIONS = re.compile(r"-[a-zA-Z]{2,8}")
# Options whose value is the next word, by program.
_VALUED = {
    "head": "-n -c",
    "tail": "-n -c",
    "nl": "-w -s -b -v -n",
    "sed": "-e -f",
    "awk": "-F -v -f",
    "cut": "-d -f -c",
    "sort": "-k -t",
    "git": "-C -c",
    "Get-Content": "-TotalCount -Head -Tail -Encoding",
    "search": "-e -f -A -B -C -m -g -t -T -M --glob --type --include --exclude --exclude-dir --max-count --context",
}


class _Command:
    """One program with its words, sorted into options and operands."""

    def __init__(self, words: list[str]) -> None:
        self.words = words
        self.program = words[0]
        self.options: dict[str, str] = {}
        self.operands: list[str] = []
        valued = _VALUED.get("search" if self.program in _SEARCH else self.program, "").split()
        rest = iter(words[1:])
        for word in rest:
            if word == "--":
                self.operands += rest
            elif word in valued:
                self._add_value(word, next(rest, ""))
            elif _ends_valued(word, valued):
                self.options[word[:-1]] = ""
                self._add_value(f"-{word[-1]}", next(rest, ""))
            elif word.startswith("-") and len(word) > 1:
                self.options[word] = ""
            elif word:
                self.operands.append(word)

    def _add_value(self, option: str, value: str) -> None:
        """The values of a repeated option are joined as sed joins its scripts."""
        self.options[option] = ";".join(filter(None, [self.options.get(option), value]))

    def has(self, *options: str) -> bool:
        return not self.options.keys().isdisjoint(options)

    def has_letter(self, letters: str) -> bool:
        """Whether it has one of these short options, alone or in a group such as `-rl`."""
        return any(re.fullmatch(rf"-[a-zA-Z]{{0,8}}[{letters}][a-zA-Z]{{0,8}}", option) for option in self.options)

    @property
    def files(self) -> list[str]:
        """The operands of a program that takes a pattern or a script first."""
        return self.operands if self.has("-e", "-f") else self.operands[1:]


def accesses_of(pipeline: list[list[str]]) -> tuple[list[FileAccess], bool]:
    """A pipeline's accesses, and whether it prints anything."""
    found = _first_stage(_Command(pipeline[0]))
    for command in (_Command(words) for words in pipeline[1:] if words):
        words = set(command.words)
        if command.program == "tee":
            found += [FileAccess(path, "change") for path in command.operands]
        elif command.program == "xargs" and _runs_names_only_search(command):
            found = [FileAccess(".", "match", ())]
        elif command.program == "xargs" and words & (_WHOLE | _SEARCH | _FILTER | {"head"}):
            found = [FileAccess("*", "search" if words & _SEARCH else "use")]
        else:
            found = _through(found, command)
    return found, pipeline[0][0] not in _SILENT


def _ends_valued(word: str, valued: list[str]) -> bool:
    """Whether it is a group of short options where only the last takes a value, as in `grep -nC 5`."""
    if not valued or not _GROUPED_OPTIONS.fullmatch(word):
        return False
    *earlier, last = (f"-{letter}" in valued for letter in word[1:])
    return last and not any(earlier)


def _first_stage(command: _Command) -> list[FileAccess]:
    program = command.program
    if program == "git":
        return _git(command)
    if (program in _SEARCH and _lists_matches(command)) or (program == "find" and _runs_names_only_search(command)):
        return [FileAccess(".", "match", ())]
    if program in _SEARCH:
        return [] if _lists_names(command) else [FileAccess(path, "search", ()) for path in command.files or ["."]]
    if program == "sed" and any(option.startswith(("-i", "--in-place")) for option in command.options):
        return [FileAccess(path, "edit", ()) for path in command.files]
    if program in _PRINTING:
        paths = command.files if program in ("sed", "awk", "jq", "yq") else command.operands
        return _through([FileAccess(path, "print") for path in paths], command)
    if program in ("curl", "wget", "http", "Invoke-WebRequest"):
        no_body = program == "wget" or command.has("-o", "-O", "--head", "--output") or command.has_letter("I")
        return [FileAccess(url, "use" if no_body else "fetch") for url in command.operands if is_url(url)]
    if program in ("cp", "mv", "tee"):
        return [FileAccess(path, "change", ()) for path in command.operands[-1:]]
    if program in _LISTING | _SILENT and not command.has("-exec"):
        return []
    return [FileAccess(mention.name, "use", ()) for mention in mentions(" ".join(command.words[1:]))]


def _lists_names(search: _Command) -> bool:
    """Whether a search prints only names or counts, and none of the content."""
    if search.has("--files", "--files-with-matches", "--files-without-match", "--count", "--quiet"):
        return True
    if search.program == "Select-String":
        return False
    return search.has_letter("lcq" if search.program == "rg" else "lLcq")


def _lists_matches(search: _Command) -> bool:
    """Whether a search prints the names of the files that hold its pattern, and no more."""
    if search.program == "Select-String" or search.has_letter("v"):
        return False
    return search.has("--files-with-matches", "--count") or search.has_letter("lc")


def _runs_names_only_search(command: _Command) -> bool:
    """The same, for a search that xargs or find runs."""
    starts = (place for place, word in enumerate(command.words) if word in _SEARCH)
    return any(_lists_matches(_Command(command.words[place:])) for place in starts)


def _git(command: _Command) -> list[FileAccess]:
    words = command.words
    subcommand, *rest = command.operands or [""]
    if subcommand == "grep":
        return _first_stage(_Command(words[words.index("grep") :]))
    if subcommand == "blame":
        return [FileAccess(path, "print", ()) for path in rest[-1:]]
    if subcommand in ("show", "cat-file") and (paths := [word.partition(":")[2] for word in rest if ":" in word]):
        return [FileAccess(path, "print") for path in paths if path]
    if "-p" in words:
        prints_patch = subcommand in ("diff", "show", "log", "stash")
    else:
        prints_patch = subcommand in ("diff", "show") and not _GIT_NAMES_ONLY.search(" ".join(words))
    if not prints_patch:
        return []
    paths = [mention.name for mention in mentions(" ".join(rest))]
    return [FileAccess(path, "diff", ()) for path in paths or ["."]]


def _through(accesses: list[FileAccess], command: _Command) -> list[FileAccess]:
    """What is left of the accesses once their text has gone through one more program."""
    piped = (_piped(access, command) for access in accesses)
    return [access for access in piped if access]


def _piped(access: FileAccess, command: _Command) -> FileAccess | None:
    program = command.program
    if access.mode not in ("print", "fetch", "search", "diff"):
        return access
    if program == "wc" or (program in _SEARCH and command.has_letter("lcq")):
        return None
    if program in ("head", "tail") or command.has("-TotalCount", "-Head", "-Tail"):
        return _head_or_tail(access, command)
    if program == "sed" and (ranges := _sed_ranges(command)):
        return _narrowed(access, ranges)
    if program in _WHOLE or (program in ("jq", "yq") and command.operands[:1] in ([], ["."])):
        return access._replace(numbered=access.numbered or program == "nl" or command.has("-n"))
    if program in _SEARCH | _FILTER | {"Select-Object"}:
        return _unknown_lines(access)
    return access._replace(mode="use", window=())


def _head_or_tail(access: FileAccess, command: _Command) -> FileAccess:
    was_whole = access.window == _ALL_LINES
    options = " ".join(option + value for option, value in command.options.items())
    if size := re.search(r"-c([0-9]{1,9})\b", options):
        return _unknown_lines(access)._replace(most_bytes=int(size[1]) if was_whole else None)
    count = _line_count(command)
    if not re.fullmatch(r"\+?[0-9]{1,9}", count):
        return _unknown_lines(access)
    if count.startswith("+"):
        return _narrowed(access, [(int(count), END)])
    if command.program == "tail" or command.has("-Tail"):
        return access._replace(window=(), most=int(count) if was_whole else None)
    return _narrowed(access, [(1, int(count))])


def _line_count(command: _Command) -> str:
    """The count that head or tail is given, as `-n 5`, `-n5`, `-5` or `--lines=5`."""
    values = [command.options[key] for key in ("-n", "-TotalCount", "-Head", "-Tail") if command.has(key)]
    if values and values[0]:
        return values[0]
    for option in command.options:
        if found := re.fullmatch(r"(?:-n?|--lines=)(\+?\d+)", option):
            return found[1]
    return "10"


def _sed_ranges(command: _Command) -> list[tuple[int, int]]:
    """The lines that `sed -n '1,5p;9p'` prints. Empty if its script does anything else."""
    if not command.has("-n"):
        return []
    script = command.options.get("-e") or next(iter(command.operands), "")
    ranges = []
    for part in filter(None, map(str.strip, script.split(";"))):
        found = re.fullmatch(r"([0-9]{1,9})(?:,(\+?[0-9]{1,9}|\$))?p", part)
        if not found:
            return []
        first = int(found[1])
        last = found[2] or found[1]
        if last == "$":
            ranges.append((first, END))
        elif last.startswith("+"):
            ranges.append((first, first + int(last)))
        else:
            ranges.append((first, int(last)))
    return ranges


def _narrowed(access: FileAccess, ranges: list[tuple[int, int]]) -> FileAccess:
    """The access with only these lines of its text, which count from the start of its window."""
    if len(access.window) != 1:
        return _unknown_lines(access)
    start, stop = access.window[0]
    shifted = [(start + first - 1, start + last - 1) for first, last in ranges if first <= last]
    return access._replace(window=tuple((first, min(stop, last)) for first, last in shifted if first <= stop))


def _unknown_lines(access: FileAccess) -> FileAccess:
    return access._replace(window=(), most=None)
