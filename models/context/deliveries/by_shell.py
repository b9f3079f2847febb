"""What a shell call delivered: its command says what was asked for, and its output what came."""

import re
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace

from pydantic_core import from_json

from inview.models.context.deliveries.delivery import Delivery, How
from inview.models.context.text.names import canonical, fits, is_file_name, mentions
from inview.models.context.tools.calls import ToolCall
from inview.models.context.tools.output import ToolOutput
from inview.models.context.tools.programs import END, FileAccess, Script
from inview.models.context.tools.shell import read_script
from inview.models.facts.lines import merged

_COMMAND_KEYS = ("command", "cmd", "script", "input", "keystrokes")
_FOLDER_KEYS = ("workdir", "cwd", "working_directory", "dir_path", "directory")
# A harness that trims its output may have taken this many blank lines off the end.
_TRIMMED = 2
# In code mode a script calls the shell tool, with the command as a string literal.
_LITERAL = r"""("(?:[^"\\]|\\.)*+"|'(?:[^'\\]|\\.)*+'|`(?:[^`\\]|\\.)*+`)"""
_SCRIPTED = re.compile(rf"""\b(cmd|command|workdir)["']?\s?:\s?{_LITERAL}""", re.DOTALL)
_SUFFIXED = re.compile(r"(?=.*[./\\]|[A-Z]\w+file$)(?=.*[A-Za-z])\S+")
_IN_FOLDER = re.compile(r"(?:[\w.@-]*+/)++[\w-]++\.[a-z]{1,8}")
_UNOPENED = re.compile(
    r"^(?:cat|sed|head|tail|nl|bat|less|awk|jq): (?:can't read |cannot open |error reading )?"
    r"'?([^:'\n]{1,300})'?(?: for reading)?: [A-Z]",
    re.MULTILINE,
)


def script_of(call: ToolCall) -> Script:
    arguments = call.arguments
    command = next((arguments[key] for key in _COMMAND_KEYS if arguments.get(key)), "")
    folder = next((arguments[key] for key in _FOLDER_KEYS if arguments.get(key)), None)
    if not command and isinstance(code := arguments.get("code"), str):
        return Script([FileAccess(canonical(mention.name), "use", ()) for mention in mentions(code)], 1)
    if isinstance(command, list):
        words = list(map(str, command))
        command = words[-1] if len(words) == 3 and words[1].endswith("c") else " ".join(words)
    if isinstance(command, str) and "tools." in command and (found := _SCRIPTED.findall(command)):
        folder = next((_unquoted(value) for key, value in found if key == "workdir"), None)
        command = "\n".join(f"({_unquoted(value)}\n)" for key, value in found if key != "workdir")
    return read_script(str(command), canonical(folder, call.cwd) if isinstance(folder, str) else call.cwd)


def command_deliveries(script: Script, call: int, block: int | None, result: ToolOutput) -> Iterator[Delivery]:
    unopened = [canonical(path) for path in _UNOPENED.findall(result.body)]
    shown = [access for access in script.accesses if access.mode in ("print", "fetch")]
    for access in script.accesses:
        asked = Delivery(access.path, call if block is None else block, "nothing", How.COMMAND, asked=call)
        if access.mode in ("write", "edit", "change"):
            yield _written(access, call)
        elif access.mode == "use":
            yield replace(asked, extent="derived", how=How.PROGRAM_OUTPUT)
        elif access in shown:
            alone = script.printers == 1 and len(shown) == 1
            refused = any(fits(path, access.path) for path in unopened) or (alone and result.failed and result.is_error)
            if refused or block is None or result.is_stand_in or (result.failed and not result.body.strip()):
                yield replace(asked, failed=refused or result.failed)
            else:
                section = result.section(access.path) if script.printers == 1 and not result.is_cut else None
                yield _printed(access, section or result, asked, alone or bool(section))
                if not access.window and not access.most and not access.most_bytes:
                    yield replace(asked, extent="derived", how=How.SEARCH)
    if block is not None and not result.is_stand_in:
        searched = [access for access in script.accesses if access.mode == "search"]
        yield from hit_deliveries(searched, call, block, result, alone=script.printers == 1)
        yield from _diffs(script, call, block, result)


def hit_deliveries(
    searched: list[FileAccess], call: int, block: int, result: ToolOutput, alone: bool, within: str | None = None
) -> Iterator[Delivery]:
    """`within` is the place that a tool searched. Some tools give their hits' paths from there."""
    if not searched:
        return
    hits = result.hits()
    named = {path: lines for path, lines in hits.items() if _SUFFIXED.fullmatch(path) and (lines or _is_path(path))}
    for path, lines in named.items():
        name = canonical(path, searched[-1].cwd)
        if within and not f"{name}/".startswith(f"{within}/"):
            name = within if fits(canonical(path), within) else canonical(path, within)
        yield Delivery(name, block, "part", How.SEARCH_HITS, lines, asked=call)
    nothing = not result.body.strip() or (result.is_error and not hits[""])
    for access in searched:
        # A search of one file does not repeat its name.
        is_file = is_file_name(access.path) or bool(
            hits[""] and (len(searched) == 1 or _SUFFIXED.fullmatch(access.path))
        )
        if is_file and not nothing and (hits[""] or not named):
            lines = hits[""] if alone and len(searched) == 1 else ()
            yield Delivery(access.path, block, "part", How.SEARCH_HITS, lines, asked=call)
        # A search covers what it does not print: finding nothing is evidence too.
        scope = access.path if is_file or "*" in access.path else f"{access.path}/*"
        yield Delivery(scope, block, "derived", How.SEARCH, asked=call)


def _is_path(name: str) -> bool:
    return is_file_name(name) or bool(_IN_FOLDER.fullmatch(name))


def _diffs(script: Script, call: int, block: int, result: ToolOutput) -> Iterator[Delivery]:
    """A diff is known by its form, whichever program printed it. Its paths start at a root that is not logged."""
    hunks = result.hunks() if "\n@@ -" in result.body else {}
    for path, lines in hunks.items():
        starts = bool(lines) and lines[0][0] == 1 and len(lines) == 1
        yield Delivery(canonical(path), block, "part", How.DIFF, lines, may_be_whole=starts, asked=call)
    for access in script.accesses:
        if access.mode == "diff" and is_file_name(access.path) and not any(fits(access.path, path) for path in hunks):
            yield Delivery(access.path, block, "derived", How.FILTERED_DIFF, asked=call)


def _printed(access: FileAccess, result: ToolOutput, asked: Delivery, alone: bool) -> Delivery:
    part, count, window = replace(asked, extent="part"), result.line_count, access.window
    if "*" in access.path or "{" in access.path:
        return replace(asked, extent="derived")
    if result.is_cut or result.is_paged:
        lines = result.numbered if access.numbered and alone else ()
        return replace(part, how=How.CUT_COMMAND, lines=lines, may_be_whole=not alone or result.running)
    if not window:
        short = count < (access.most or 0) or len(result.body.encode()) + 1 < (access.most_bytes or 0)
        return (
            replace(part, extent="whole")
            if short
            else replace(part, may_be_whole=not alone and bool(access.most or access.most_bytes))
        )
    first, last = window[0][0], window[-1][1]
    # Fewer lines than were asked for means that the file ended.
    lacking, slack = last - first + 1 - count, 0 if result.body.endswith("\n") else _TRIMMED
    ended = len(window) == 1 and (last >= END or lacking > slack)
    total = first + count - 1 if ended and alone and count else None
    if ended and first == 1:
        return replace(part, extent="whole", lines=((1, total),) if total else (), total_lines=total)
    if alone and not count:
        return asked
    lines = merged(tuple((a, min(b, a + count - 1)) for a, b in window))
    unsure = (len(window) == 1 and lacking > 0 and not ended) or (not alone and (first == 1 or ended))
    return replace(part, lines=lines, total_lines=total, may_be_whole=unsure)


def _written(access: FileAccess, call: int) -> Delivery:
    if access.mode == "write":
        return Delivery(access.path, call, "whole", How.OWN_WRITE, changes=True)
    return Delivery(access.path, call, "derived", How.OWN_CHANGE, changes=True)


def _unquoted(literal: str) -> str:
    with suppress(ValueError):
        return str(from_json(literal))
    return literal[1:-1]
