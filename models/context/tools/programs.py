"""What common programs do with the files that they are given."""

import re
from dataclasses import dataclass, replace
from typing import Literal

from inview.models.context.text.names import is_url, mentions

Mode = Literal["print", "search", "diff", "fetch", "write", "edit", "change", "use"]
END = 10**9


@dataclass(frozen=True, slots=True)
class FileAccess:
    """`edit` changes a file with text that the command holds, and `change` with text that it does not.

    `use` is any other program, whose output may or may not tell of the file's content.
    """

    path: str
    mode: Mode
    window: tuple[tuple[int, int], ...] = ((1, END),)
    """The lines asked for; empty when they are chosen by content or counted from the end."""
    most: int | None = None
    """The most lines that can come out."""
    most_bytes: int | None = None
    numbered: bool = False
    cwd: str | None = None


@dataclass(frozen=True, slots=True)
class Script:
    accesses: list[FileAccess]
    printers: int
    """How many of its commands write to the output. With one, all of the output is that command's."""


_WHOLE = {"cat", "nl", "bat", "less", "more", "type", "tac", "Get-Content", "gc", "zcat", "pdftotext"}
_SEARCH = {"grep", "egrep", "fgrep", "rg", "ag", "ack", "zgrep", "Select-String"}
_FILTER = {"sed", "awk", "jq", "yq", "cut", "sort", "uniq", "tr", "column", "strings", "xxd", "od"}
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


def accesses_of(pipeline: list[list[str]]) -> tuple[list[FileAccess], bool]:
    """A pipeline's accesses, and whether it prints anything."""
    found = _first_stage(pipeline[0])
    for words in pipeline[1:]:
        if words and words[0] == "tee":
            found += [FileAccess(path, "change") for path in _split(words)[1]]
        elif words and words[0] == "xargs" and (_WHOLE | _SEARCH | _FILTER | {"head"}) & set(words):
            found = [FileAccess("*", "search" if _SEARCH & set(words) and "-l" not in words else "use")]
        elif words:
            found = [through for access in found if (through := _piped(access, words))]
    return found, pipeline[0][0] not in _SILENT


def _split(words: list[str]) -> tuple[dict[str, str], list[str]]:
    """Options with their values, and operands."""
    valued = _VALUED.get("search" if words[0] in _SEARCH else words[0], "").split()
    options, operands, rest = dict[str, str](), list[str](), iter(words[1:])
    for word in rest:
        if word == "--":
            operands += rest
        elif word in valued or (valued and word.startswith("-") and _ends_valued(word, valued)):
            if word not in valued:
                options[word[:-1]], word = "", f"-{word[-1]}"
            options[word] = ";".join(filter(None, [options.get(word), next(rest, "")]))
        elif word.startswith("-") and len(word) > 1:
            options[word] = ""
        elif word:
            operands.append(word)
    return options, operands


def _ends_valued(word: str, valued: list[str]) -> bool:
    """As in `grep -nC 5`, where only the last of the letters takes a value."""
    letters = word[1:] if re.fullmatch(r"-[a-zA-Z]{2,8}", word) else ""
    return [f"-{letter}" in valued for letter in letters] == [False] * (len(letters) - 1) + [True]


def _flag(options: dict[str, str], letters: str) -> bool:
    return any(re.fullmatch(rf"-[a-zA-Z]{{0,8}}[{letters}][a-zA-Z]{{0,8}}", option) for option in options)


def _first_stage(words: list[str]) -> list[FileAccess]:
    program, (options, operands) = words[0], _split(words)
    if program == "git":
        return _git(words, operands)
    if program in _SEARCH:
        names_only = {"--files", "--files-with-matches", "--files-without-match", "--count", "--quiet"} & options.keys()
        if names_only or (program != "Select-String" and _flag(options, "lcq" if program == "rg" else "lLcq")):
            return []
        paths = operands if {"-e", "-f"} & options.keys() else operands[1:]
        return [FileAccess(path, "search", ()) for path in paths or ["."]]
    if program in ("sed", "awk", "jq", "yq"):
        paths = operands if {"-e", "-f"} & options.keys() else operands[1:]
        if program == "sed" and any(option.startswith(("-i", "--in-place")) for option in options):
            return [FileAccess(path, "edit", ()) for path in paths]
        return [through for path in paths if (through := _piped(FileAccess(path, "print"), words))]
    if program in _WHOLE | _FILTER | {"head", "tail"}:
        return [through for path in operands if (through := _piped(FileAccess(path, "print"), words))]
    if program in ("curl", "wget", "http", "Invoke-WebRequest"):
        saved = bool({"-o", "-O", "-I", "--head", "--output"} & options.keys()) or _flag(options, "I")
        return [FileAccess(url, "use" if saved or program == "wget" else "fetch") for url in operands if is_url(url)]
    if program in ("cp", "mv", "tee"):
        return [FileAccess(path, "change", ()) for path in operands[-1:]]
    if program in _LISTING | _SILENT and "-exec" not in options:
        return []
    return [FileAccess(mention.name, "use", ()) for mention in mentions(" ".join(words[1:]))]


def _git(words: list[str], operands: list[str]) -> list[FileAccess]:
    command, *rest = operands or [""]
    if command == "grep":
        return _first_stage(["grep", *words[words.index("grep") + 1 :]])
    if command == "blame":
        return [FileAccess(path, "print", ()) for path in rest[-1:]]
    if command in ("show", "cat-file") and (paths := [word.partition(":")[2] for word in rest if ":" in word]):
        return [FileAccess(path, "print") for path in paths if path]
    patch = command in ("diff", "show") or (command in ("log", "stash") and "-p" in words)
    if not patch or (_GIT_NAMES_ONLY.search(" ".join(words)) and "-p" not in words):
        return []
    return [FileAccess(path, "diff", ()) for path in [mention.name for mention in mentions(" ".join(rest))] or ["."]]


def _piped(access: FileAccess, words: list[str]) -> FileAccess | None:
    """What is left of an access once its text has gone through one more program."""
    program, (options, operands) = words[0], _split(words)
    if access.mode not in ("print", "fetch", "search", "diff"):
        return access
    if program == "wc" or (program in _SEARCH and _flag(options, "lcq")):
        return None
    if program in ("head", "tail") or {"-TotalCount", "-Head", "-Tail"} & options.keys():
        return _head_or_tail(access, program, options)
    if program == "sed" and (ranges := _sed_ranges(options, operands)):
        return _narrowed(access, ranges)
    if program in _WHOLE or (program in ("jq", "yq") and operands[:1] in ([], ["."])):
        return replace(access, numbered=access.numbered or program == "nl" or "-n" in options)
    if program in _SEARCH | _FILTER | {"Select-Object"}:
        return replace(access, window=(), most=None)
    return replace(access, mode="use", window=())


def _head_or_tail(access: FileAccess, program: str, options: dict[str, str]) -> FileAccess:
    given = next((options[key] for key in ("-n", "-TotalCount", "-Head", "-Tail") if key in options), None)
    joined = next(
        (found[1] for option in options if (found := re.fullmatch(r"(?:-n?|--lines=)(\+?\d+)", option))), "10"
    )
    count = given or joined
    if size := re.search(r"-c([0-9]{1,9})\b", " ".join(map("".join, options.items()))):
        return replace(access, window=(), most=None, most_bytes=int(size[1]) if access.window == ((1, END),) else None)
    if not re.fullmatch(r"\+?[0-9]{1,9}", count):
        return replace(access, window=(), most=None)
    if count.startswith("+"):
        return _narrowed(access, [(int(count), END)])
    if program == "tail" or "-Tail" in options:
        return replace(access, window=(), most=int(count) if access.window == ((1, END),) else None)
    return _narrowed(access, [(1, int(count))])


def _sed_ranges(options: dict[str, str], operands: list[str]) -> list[tuple[int, int]]:
    script = options.get("-e") or next(iter(operands), "")
    found = [
        re.fullmatch(r"([0-9]{1,9})(?:,(\+?[0-9]{1,9}|\$))?p", part.strip())
        for part in script.split(";")
        if part.strip()
    ]
    if "-n" not in options or not all(found):
        return []
    ranges = []
    for first, last in (match.groups(match[1]) for match in found if match):
        ranges.append((int(first), END if last == "$" else int(last) + (int(first) if last.startswith("+") else 0)))
    return ranges


def _narrowed(access: FileAccess, ranges: list[tuple[int, int]]) -> FileAccess:
    if len(access.window) != 1:
        return replace(access, window=(), most=None)
    start, stop = access.window[0]
    window = tuple((start + a - 1, min(stop, start + b - 1)) for a, b in ranges if a <= b and start + a - 1 <= stop)
    return replace(access, window=window)
