"""Works out from a shell command which files it prints, searches or writes. Nothing is run."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cache
from typing import TYPE_CHECKING, Literal

from inview.models.context.text.names import canonical, mentions
from inview.models.context.tools.programs import FileAccess, accesses_of

if TYPE_CHECKING:
    from tree_sitter import Node, Parser

_WRAPPERS = {"sudo", "time", "env", "command", "rtk", "nohup"}
_SHELLS = {"bash", "sh", "zsh", "pwsh", "powershell", "powershell.exe"}
_WORDS = {
    "command_name",
    "word",
    "string",
    "raw_string",
    "concatenation",
    "number",
    "simple_expansion",
    "expansion",
    "command_substitution",
}
_RedirectMode = Literal["write", "edit", "input"]
_REDIRECT_MODES: dict[str, _RedirectMode] = {">": "write", ">>": "edit", "<": "input"}

# Bounds on the work that one command can cause. Past them, a file that is named counts as used in an unknown way.
_MOST_DEPTH = 100
_MOST_STATEMENTS = 10_000
_LONGEST_WORD = 8000
# Of a very long command, this many characters, and this many pipes and brackets, are kept at each end.
_KEPT_CHARACTERS = 8000
_KEPT_SIGNS = 700


@dataclass(frozen=True, slots=True)
class ShellScript:
    """What a shell command does with files."""

    accesses: tuple[FileAccess, ...]
    printers: int
    """How many of its commands write to the output. With one, all of the output is that command's."""


@cache
def _parser() -> "Parser":
    import tree_sitter_bash
    from tree_sitter import Language, Parser

    return Parser(Language(tree_sitter_bash.language()))


def read_script(command: str, cwd: str | None) -> ShellScript:
    walk = _ScriptWalk(cwd)
    walk.script(command, 0)
    if not walk.examined_all:
        known = {access.path for access in walk.accesses}
        named = dict.fromkeys(canonical(mention.name, walk.cwd) for mention in mentions(command))
        walk.accesses += [FileAccess(path, "use", cwd=walk.cwd) for path in named if path not in known]
    return ShellScript(tuple(walk.accesses), walk.printers)


@dataclass(frozen=True, slots=True)
class _Redirect:
    mode: _RedirectMode
    path: str


class _ScriptWalk:
    """Goes through a syntax tree in the order of running, and keeps the folder and the variables up to date."""

    def __init__(self, cwd: str | None) -> None:
        self.cwd = cwd
        self.variables = {"HOME": "~"}
        self.accesses: list[FileAccess] = []
        self.printers = 0
        self.statements_left = _MOST_STATEMENTS
        self.examined_all = True

    def script(self, text: str, depth: int) -> None:
        shortened = _shortened(text)
        if shortened != text:
            self.examined_all = False
        self._statement(_parser().parse(shortened.encode()).root_node, depth)

    def _statement(self, node: "Node", depth: int, redirects: tuple[_Redirect, ...] = ()) -> None:
        self.statements_left -= 1
        if depth > _MOST_DEPTH or self.statements_left < 0:
            self.examined_all = False
            return
        match node.type:
            case "command":
                self._pipeline([node], redirects, depth)
            case "pipeline":
                self._pipeline(list(_stages(node)), redirects, depth)
            case "redirected_statement":
                if body := node.child_by_field_name("body"):
                    self._statement(body, depth + 1, (*redirects, *self._redirects(node)))
            case "variable_assignment":
                name = _source(node.child_by_field_name("name"))
                self.variables[name] = self._word(node.child_by_field_name("value"))
            case "for_statement":
                for value in node.children_by_field_name("value"):
                    if self.statements_left < 0:
                        self.examined_all = False
                        break
                    self.variables[_source(node.child_by_field_name("variable"))] = self._word(value)
                    self._statement(node.named_children[-1], depth + 1, redirects)
            case "function_definition":
                pass
            case _:
                outer_cwd = self.cwd
                children = node.named_children
                for child in children:
                    # The grammar hangs a redirect on the whole of `a && b > file`; the shell gives it to b.
                    own = redirects if node.type != "list" or child == children[-1] else ()
                    self._statement(child, depth + 1, own)
                if node.type == "subshell":
                    self.cwd = outer_cwd

    def _pipeline(self, stages: list["Node"], redirects: tuple[_Redirect, ...], depth: int) -> None:
        commands: list[list[str]] = []
        for stage in stages:
            if stage.type == "redirected_statement":
                redirects = (*redirects, *self._redirects(stage))
                stage = stage.child_by_field_name("body") or stage
            if stage.type == "list" and not commands:
                # `cd a && cat b 2>&1 | head` parses as a list piped to head.
                *earlier, stage = stage.named_children
                for statement in earlier:
                    self._statement(statement, depth + 1)
            if stage.type != "command":
                self._statement(stage, depth + 1)
                self.printers += 1
                return
            commands.append(self._words(stage))
        if not commands or not commands[0]:
            return
        program, *arguments = commands[0]
        if program in ("cd", "pushd", "Set-Location") and arguments:
            self.cwd = canonical(arguments[-1], self.cwd)
        elif program in _SHELLS and len(arguments) > 1 and re.fullmatch(r"-(?:\w*c|Command)", arguments[-2]):
            self.script(arguments[-1], depth + 10)
        else:
            self._run(commands, redirects)

    def _run(self, commands: list[list[str]], redirects: tuple[_Redirect, ...]) -> None:
        commands[0] += [redirect.path for redirect in redirects if redirect.mode == "input"]
        found, prints = accesses_of(commands)
        targets = [(redirect.path, redirect.mode) for redirect in redirects if redirect.mode != "input"]
        if targets:
            authored = commands[0][0] in ("echo", "printf") or commands[0] == ["cat"]
            found = [FileAccess(path, mode if authored else "change") for path, mode in targets]
        elif prints:
            self.printers += 1
        self.accesses += [
            access._replace(path=canonical(access.path, self.cwd), cwd=self.cwd)
            for access in found
            if access.path != "/dev/null"
        ]

    def _redirects(self, node: "Node") -> Iterator[_Redirect]:
        for child in node.named_children:
            if child.type == "heredoc_redirect":
                yield from self._redirects(child)
            elif child.type == "file_redirect" and (found := re.match(r"[1&]?(>>|>(?!&)|<)", _source(child))):
                yield _Redirect(_REDIRECT_MODES[found[1]], self._word(child.child_by_field_name("destination")))

    def _words(self, command: "Node") -> list[str]:
        pieces: list[str] = []
        end = -1
        for child in command.named_children:
            if child.type in _WORDS:
                # The grammar splits `$a/$b.py` in two, with nothing between the halves.
                if child.start_byte == end:
                    pieces[-1] += _unquoted(child)
                else:
                    pieces.append(_unquoted(child))
                end = child.end_byte
        words = list(map(self._expanded, pieces))
        while words and (words[0] in _WRAPPERS or "=" in words[0]):
            words.pop(0)
        return [words[0].rpartition("/")[2], *words[1:]] if words else []

    def _word(self, node: "Node | None") -> str:
        return self._expanded(_unquoted(node))

    def _expanded(self, text: str) -> str:
        """The word with its variables filled in. What only running the command would tell becomes a wildcard."""
        text = text[:_LONGEST_WORD]
        if "$" not in text:
            return text
        text = re.sub(r"\$\([^()]{0,500}\)", "*", text)
        return re.sub(r"\$\{?(\w+)\}?", lambda name: self.variables.get(name[1], "*")[:500], text)


def _shortened(text: str) -> str:
    """A very long command without its middle, which is usually a document. Parsing that can take quadratic time."""
    if len(text) >= 2 * _KEPT_CHARACTERS:
        text = f"{text[:_KEPT_CHARACTERS]}\n{text[-_KEPT_CHARACTERS:]}"
    if sum(map(text.count, "|()")) < 2 * _KEPT_SIGNS:
        return text
    signs = [sign.start() for sign in re.finditer(r"[|()]", text)]
    return f"{text[: signs[_KEPT_SIGNS]]}\n{text[signs[-_KEPT_SIGNS] + 1 :]}"


def _unquoted(node: "Node | None") -> str:
    if node is None:
        return ""
    match node.type:
        case "concatenation":
            return "".join(map(_unquoted, node.children))
        case "string" | "raw_string":
            return _source(node)[1:-1]
        case _:
            return _source(node).replace("\\ ", " ")


def _stages(pipeline: "Node") -> Iterator["Node"]:
    pending = [pipeline]
    while pending:
        node = pending.pop()
        if node.type == "pipeline":
            pending += reversed(node.named_children)
        elif node.type != "comment":
            yield node


def _source(node: "Node | None") -> str:
    text = node.text if node else None
    return text.decode(errors="replace") if text else ""
