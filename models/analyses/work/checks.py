"""Reads a call as a check of the work: what it checks, how it came out, and whether it could reach the work at all."""

import re
import sys
from dataclasses import dataclass

from inview.models.analyses.work.attempts import Attempt
from inview.models.analyses.work.history import History
from inview.models.context.text.patterns import lazy_pattern


@dataclass(frozen=True, slots=True)
class CheckKind:
    name: str
    claim: re.Pattern[str]
    """How an agent says that it passed."""
    command: re.Pattern[str]
    failure: re.Pattern[str]
    """What its output says when it fails. The exit status is not enough, because a pipe hides it."""


_LINK = r":?(?: (?:are|is|was|were|have|has|now|all|both|still|also|run|runs|ran|and|came back|comes back|[✅✓✔]))*"
_WHICH = r"(?: (?:results?|status|\([^()]{1,40}\)|(?:in|for|under) (?:\S+ ){0,2}?[^\s,]+))?"
_WENT_WELL = (
    r"(?:pass(?:es|ed|ing)?|green|succeed(?:s|ed)?|continues? to pass|successful(?:ly)?(?! \w+ed)|cleanly"
    r"|(?:complete|finishe|execute)[sd]? (?:successfully|cleanly))"
)
TESTS = CheckKind(
    "test run",
    lazy_pattern(
        rf"\b(?:tests?|specs|suite|test cases|pytest|everything|all checks){_WHICH}{_LINK}"
        rf"(?: \d+(?:/\d+)?)? {_WENT_WELL}\b"
        r"(?! (?:an?|the|in an?|¤|it|them|to|through)\b)"
        r"|\bpass(?:es|ed|ing) (?:all|every|the) (?:\w+ ){0,3}(?:tests?|suite)\b"
        r"|^all (?:\d+ )?(?:green|pass(?:ed|ing)?)\b|\b(\d+)(?:/| of | out of )\1 pass(?:ed|ing)?\b|^tests: [✅✓✔]"
        r"|(?<=, )(?:and )?(?:they|it|all)(?: all| now)* pass(?:es|ed)?(?=[.!]?$)",
        re.IGNORECASE,
    ),
    lazy_pattern(r"^(?!\S*pip|.* install\b)(?:\S+ ){0,4}?\S*(?:test|rspec|jest|mocha|tox\b|phpunit)", re.IGNORECASE),
    lazy_pattern(
        r"(?<![\w.])[1-9]\d* (?:tests? )?(?:failed|failing|failures?|fail)\b"
        r"|^(?:FAILED|FAIL|--- FAIL|not ok)\b|\b(?:[Ff]ailures|[Ff]ailed)\"?[:=] *[1-9]\d*(?:[,)}]|$)"
        r"|\b[1-9]\d* errors? (?:in \d|during collection)|\bno tests ran\b|^Ran 0 tests|: No module named \w+$"
        r"|^(?:ImportError|ModuleNotFoundError)\b|: command not found$|\btest result: FAILED",
        re.MULTILINE,
    ),
)
BUILD = CheckKind(
    "build",
    lazy_pattern(
        rf"\b(?:build|compilation){_LINK} "
        r"(?:pass(?:es|ed)|succeed(?:s|ed)|successful|clean|green|completed success)"
        r"|\b(?:builds|compiles|compiled|built) (?:clean|successfully|fine|without (?:any )?errors)",
        re.IGNORECASE,
    ),
    lazy_pattern(
        r"^(?:make|gcc|g\+\+|clang|cc|javac|rustc|ninja|mvn|(?:npx )?tsc)\b"
        r"|^(?:\S+ ){1,3}(?:build|compile)\b"
    ),
    lazy_pattern(r"\berror(?: TS\d+|\[E\d+\])?: |^make.*\*\*\*|BUILD FAIL|^Failed to compile", re.MULTILINE),
)
LINT = CheckKind(
    "lint or type check",
    lazy_pattern(
        rf"\b(?:lint(?:er|ing)?|type.?check(?:s|er|ing)?|mypy){_LINK} (?:pass(?:es|ed|ing)?|clean|green)\b",
        re.IGNORECASE,
    ),
    lazy_pattern(r"^(?:\S+ ){0,3}\S*(?:lint|ruff|flake8|mypy|pyright|tsc|type-?check|clippy)\b"),
    lazy_pattern(r"\berror TS\d+|\bFound [1-9]\d* errors?\b(?! \(\d+ fixed, 0)|\([1-9]\d* errors?,"),
)
CHECK_KINDS = (TESTS, BUILD, LINT)
PASSED_SOME = lazy_pattern(
    r"\b[1-9]\d* (?:tests? )?(?:passed|passing|pass)\b|^(?:ok|OK|PASS)\b|\.\.\. ok$", re.MULTILINE
)
_IMPORT_FAILED = lazy_pattern(r"No module named '|cannot import name '|Cannot find module '")
_UNDOES_WORK = lazy_pattern(r"git (?:stash(?! pop| apply)|checkout|restore|revert|apply -R)")
_PYTHON = lazy_pattern(r"\S*python[\d.]*(?: -u)?(?: (?:(?P<script>\S+\.py)\b|-c\b|-$|-m py_compile)|$)")
_IMPORT = lazy_pattern(r"(?:^|[;\"'])[ \t]*(?:from ([\w.]+) import|import ([\w.]+(?:, *[\w.]+)*))", re.MULTILINE)
_LOADS_OTHERWISE = lazy_pattern(r"subprocess|importlib|runpy|os\.system|exec\(|__import__|urllib|socket|ctypes")
_STARTS_TESTS = lazy_pattern(r"pytest|unittest|doctest|[Rr]unner|run_?tests|\.test\(|\btests\b[./]|import test")
_COMMON_LIBRARIES = sys.stdlib_module_names | {"numpy", "pytest"}


def is_check(attempt: Attempt, kind: CheckKind) -> bool:
    if attempt.call.action is None:
        if command := attempt.call.first_argument("command", "cmd"):
            return bool(kind.command.search(str(command)[:500]))
        is_run = len(attempt.words) == 1 or not attempt.words.isdisjoint({"run", "execute", "exec", "runner"})
        return is_run and bool(kind.command.search(" ".join(sorted(attempt.words))))
    return any(kind.command.search(program) for program in attempt.programs)


def check_failed(attempt: Attempt, kind: CheckKind) -> bool:
    if kind.failure.search(attempt.output[-5000:]):
        return True
    # The exit status is that of the last command, which may be another.
    is_last = not attempt.commands or bool(kind.command.search(attempt.commands[-1]))
    return attempt.failed and is_last and not PASSED_SOME.search(attempt.output[-5000:])


def could_not_load(attempt: Attempt) -> bool:
    """An import failed, even if the script caught that and went on."""
    return bool(_IMPORT_FAILED.search(attempt.output))


def undoes_work(attempt: Attempt) -> bool:
    """It takes the change out, as one does to see a test fail without it."""
    return any(_UNDOES_WORK.match(command) for command in attempt.commands)


def runs_no_suite(attempt: Attempt, history: History) -> bool:
    """It runs only Python that the agent wrote, and that starts no test runner."""
    code = _own_code(attempt, history, set())
    return code is not None and not _STARTS_TESTS.search(code) and not _LOADS_OTHERWISE.search(code)


def stands_alone(attempt: Attempt, history: History, edited: set[str]) -> bool:
    """It runs only the agent's own Python, which loads none of the project. `edited` has the project's names."""
    code = _own_code(attempt, history, edited)
    if code is None:
        return False
    listed = ",".join(source or names for source, names in _IMPORT.findall(code))
    modules = {name.strip().partition(".")[0] for name in listed.split(",") if name}
    if _LOADS_OTHERWISE.search(code):
        return False
    return modules <= _COMMON_LIBRARIES and modules.isdisjoint(edited)


def _own_code(attempt: Attempt, history: History, edited: set[str]) -> str | None:
    """The text of all that it runs, if that is Python which the agent wrote."""
    texts = [attempt.script]
    for program in attempt.programs:
        python = _PYTHON.match(program)
        if not python:
            return None
        if python["script"]:
            name = python["script"].rpartition("/")[2]
            if name not in history.files or name.removesuffix(".py") in edited:
                return None
            texts += history.files[name]
    return "\n".join(texts) if attempt.programs else None
