"""What a shell call delivered: its command says what was asked for, and its output what came."""

import re
from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import replace

from pydantic_core import from_json

from inview.models.context.deliveries.by_search import hit_deliveries, match_deliveries
from inview.models.context.deliveries.delivery import Delivery, How
from inview.models.context.text.names import canonical, fits, is_file_name, mentions
from inview.models.context.tools.calls import ToolCall
from inview.models.context.tools.hits import diff_lines
from inview.models.context.tools.non_content import is_empty, is_refusal
from inview.models.context.tools.output import ToolOutput
from inview.models.context.tools.programs import END, FileAccess
from inview.models.context.tools.shell import ShellScript
from inview.models.facts.lines import merged
from inview.models.facts.trace import Lines

_COMMAND_KEYS = ("command", "cmd", "script", "input", "keystrokes")
_FOLDER_KEYS = ("workdir", "cwd", "working_directory", "dir_path", "directory")
# A harness that trims its output may have taken this many blank lines off the end.
_TRIMMED = 2
# In code mode a script calls the shell tool, with the command as a string literal.
_LITERAL = r"""("(?:[^"\\]|\\.)*+"|'(?:[^'\\]|\\.)*+'|`(?:[^`\\]|\\.)*+`)"""
_SCRIPTED = re.compile(rf"""\b(cmd|command|workdir)["']?\s?:\s?{_LITERAL}""", re.DOTALL)
_UNOPENED = re.compile(
    r"\n(?:cat|sed|head|tail|nl|bat|less|awk|jq): (?:can't read |cannot open |error reading )?"
    r"'?([^:'\n]{1,300})'?(?: for reading)?: [A-Z]"
)


def script_of(call: ToolCall, read_script: Callable[[str, str | None], ShellScript]) -> ShellScript:
    """What the command in a shell call's arguments does. `read_script` is given the command and its folder."""
    command = call.first_argument(*_COMMAND_KEYS) or ""
    folder = call.first_argument(*_FOLDER_KEYS)
    if not command and isinstance(code := call.arguments.get("code"), str):
        return ShellScript(tuple(FileAccess(canonical(mention.name), "use", ()) for mention in mentions(code)), 1)
    if isinstance(command, list):
        words = list(map(str, command))
        is_shell_dash_c = len(words) == 3 and words[1].endswith("c")
        command = words[-1] if is_shell_dash_c else " ".join(words)
    if isinstance(command, str) and "tools." in command and (found := _SCRIPTED.findall(command)):
        folder = next((_unquoted(value) for key, value in found if key == "workdir"), None)
        command = "\n".join(f"({_unquoted(value)}\n)" for key, value in found if key != "workdir")
    return read_script(str(command), canonical(folder, call.cwd) if isinstance(folder, str) else call.cwd)


def command_deliveries(script: ShellScript, call: int, block: int | None, result: ToolOutput) -> Iterator[Delivery]:
    """`call` and `block` are the numbers of the tool call and of its result, if it has one."""
    printed = [access for access in script.accesses if access.mode in ("print", "fetch")]
    unopened = [canonical(path) for path in _UNOPENED.findall(f"\n{result.body}")] if printed else []
    one_printer = script.printers == 1
    alone = one_printer and len(printed) == 1
    for access in script.accesses:
        asked = Delivery(access.path, call if block is None else block, "nothing", How.COMMAND, asked=call)
        if access.mode == "write":
            yield Delivery(access.path, call, "whole", How.OWN_WRITE, changes=True)
        elif access.mode in ("edit", "change"):
            yield Delivery(access.path, call, "derived", How.OWN_CHANGE, changes=True)
        elif access.mode == "use":
            yield replace(asked, extent="derived", how=How.PROGRAM_OUTPUT)
        elif access.mode in ("print", "fetch"):
            if any(fits(path, access.path) for path in unopened) or _only_failed(result, alone):
                yield replace(asked, failed=True)
            elif block is None or result.is_stand_in:
                yield replace(asked, failed=result.failed)
            elif access.mode == "fetch" and alone and is_refusal(result):
                yield replace(asked, how=How.REFUSAL, failed=True)
            elif access.mode == "fetch" and access.window and is_empty(result.body):
                yield replace(asked, how=How.EMPTY)
            else:
                section = result.section(access.path) if one_printer and not result.is_cut else None
                yield _printed(access, section or result, asked, alone or bool(section))
                if not (access.window or access.most or access.most_bytes):
                    yield replace(asked, extent="derived", how=How.SEARCH)
    if block is not None and not result.is_stand_in:
        searched = [access for access in script.accesses if access.mode == "search"]
        yield from hit_deliveries(searched, call, block, result, alone=one_printer)
        if matching := [access for access in script.accesses if access.mode == "match"]:
            yield from match_deliveries(call, block, result, matching[-1].cwd)
        yield from _diffs(script, call, block, result)


def _only_failed(result: ToolOutput, alone: bool) -> bool:
    """Whether the command failed, and printed nothing but perhaps its error."""
    if not result.failed:
        return False
    return not result.body.strip() or (alone and result.is_error)


def _diffs(script: ShellScript, call: int, block: int, result: ToolOutput) -> Iterator[Delivery]:
    """A diff is known by its form, whichever program printed it. Its paths start at a root that is not logged."""
    hunks = diff_lines(result.body)
    for path, lines in hunks.items():
        from_top = len(lines) == 1 and lines[0][0] == 1
        yield Delivery(canonical(path), block, "part", How.DIFF, lines, may_be_whole=from_top, asked=call)
    for access in script.accesses:
        if access.mode == "diff" and is_file_name(access.path) and not any(fits(access.path, path) for path in hunks):
            yield Delivery(access.path, block, "derived", How.FILTERED_DIFF, asked=call)


def _printed(access: FileAccess, result: ToolOutput, asked: Delivery, alone: bool) -> Delivery:
    """How much of a file a command printed. `alone` means that all of the output comes from this file."""
    if "*" in access.path or "{" in access.path:
        return replace(asked, extent="derived")
    part = replace(asked, extent="part")
    if result.is_cut or result.is_paged:
        lines = result.numbered if access.numbered and alone else ()
        return replace(part, how=How.CUT_COMMAND, lines=lines, may_be_whole=not alone or result.running)
    if access.window:
        return _printed_window(access.window, result, part, alone)
    # Less than the limit of `tail` or `head -c` means that the file has no more.
    if result.line_count < (access.most or 0) or len(result.body.encode()) + 1 < (access.most_bytes or 0):
        return replace(part, extent="whole")
    return replace(part, may_be_whole=not alone and bool(access.most or access.most_bytes))


def _printed_window(window: Lines, result: ToolOutput, part: Delivery, alone: bool) -> Delivery:
    """The same, for a command that asked for lines by number. If fewer came, the file ended."""
    count = result.line_count
    first, last = window[0][0], window[-1][1]
    missing = last - first + 1 - count
    slack = 0 if result.body.endswith("\n") else _TRIMMED
    ended = len(window) == 1 and (last >= END or missing > slack)
    total = first + count - 1 if ended and alone and count else None
    if ended and first == 1:
        return replace(part, extent="whole", lines=((1, total),) if total else (), total_lines=total)
    if alone and not count:
        return replace(part, extent="nothing")
    lines = merged(tuple((start, min(stop, start + count - 1)) for start, stop in window))
    may_have_ended = len(window) == 1 and missing > 0 and not ended
    count_tells_nothing = not alone and (first == 1 or ended)
    return replace(part, lines=lines, total_lines=total, may_be_whole=may_have_ended or count_tells_nothing)


def _unquoted(literal: str) -> str:
    with suppress(ValueError):
        return str(from_json(literal))
    return literal[1:-1]
