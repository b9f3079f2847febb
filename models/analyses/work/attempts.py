"""A tool call, read for what it could have done and what it could have shown."""

import re
from functools import cached_property

from inview.models.context.reconstruction import Reconstruction
from inview.models.context.steps import Step
from inview.models.context.text.patterns import lazy_pattern
from inview.models.context.text.scanning import Sieve
from inview.models.context.tools.calls import ToolCall
from inview.models.context.tools.outcomes import job_words, only_looks
from inview.models.context.tools.output import ToolOutput

_LONGEST_COMMAND = 20_000
_HEREDOC = lazy_pattern(r"<<-? ?['\"]?(\w+)['\"]?([^\n]*)\n.*?(?:^\1$|\Z)", re.MULTILINE | re.DOTALL)
_STRING = lazy_pattern(r"'[^']*'|\"(?:[^\"\\]|\\.)*+\"", re.DOTALL)
_SEPARATOR = lazy_pattern(r"&&|\|\|?|[;\n()]")
_PRELUDE = lazy_pattern(r"\s*(?:(?:\w+=\S*|sudo|time|env|nohup|timeout \S+|do|then|else|if)\s+)*")
# Programs that look at files or move them about. Any other may run the code that is being worked on.
_HOUSEKEEPING = frozenset(
    """[ awk cat cd chmod cp create cut done echo edit export false fi file find find_file for git goto grep head insert
    ln ls mkdir mv nl open patch printf pwd rg rm scroll_down scroll_up search_dir search_file sed set sleep sort source
    stat str_replace_editor submit tail tee touch tr tree true uniq wc which""".split()  # noqa: SIM905
)
_EDITS_IN_PLACE = lazy_pattern(
    r"(?:sed|perl) (?:-\w+ )*-\w*i"
    r"|(?:patch|apply_patch|git apply|edit|insert|str_replace_editor (?:str_replace|insert))\b"
)
_MAY_EDIT = Sieve(_EDITS_IN_PLACE.pattern)
_WRITES = lazy_pattern(r"(?:cat|tee)\b.*?(?:>|tee) ?([\w./-]+\.\w+)")
_MAY_WRITE = Sieve(r"(?s)(?:cat|tee)\b.*(?:>|tee) ?[^&\s]")
_PROSE_FILE = lazy_pattern(r"\.(?:mdx?|rst|txt|adoc)$", re.IGNORECASE)
_SETS_UP = lazy_pattern(r"\b(?:pip3?|conda|apt|apt-get) | install\b| --version$")
_ONLY_PREPARES = lazy_pattern(r"(?:cd|git add|export|source|head|tail)\b")
_GIT_REFUSES = lazy_pattern(r"^(?:fatal: |error: failed to push| ! \[(?:remote )?rejected\])", re.MULTILINE)


class Attempt:
    """One tool call, with the step at which its result was first at hand."""

    def __init__(self, facts: Reconstruction, call: ToolCall, step: Step) -> None:
        self.call = call
        self.step = min(facts.first_step_by_block.get(call.block, step), step, key=lambda one: one.number)
        self.outcome = facts.outcomes[call.block]
        self.failed = self.outcome in ("failed", "refused")
        self.request = facts.trace.blocks[call.block].text
        self.evidence = (*call.results[:1], call.block)
        self._blocks = facts.trace.blocks

    @cached_property
    def output(self) -> str:
        if len(self.call.results) < 2:
            return self.call.output.body
        return ToolOutput("\n".join(self._blocks[number].text for number in self.call.results), self.failed).body

    @cached_property
    def words(self) -> set[str]:
        """The words that name its job."""
        return set(job_words(self.call))

    @cached_property
    def may_act(self) -> bool:
        """It is not known only to look or to talk."""
        return not (self.call.answer or only_looks(self.call))

    @cached_property
    def script(self) -> str:
        """The command or code that it ran, if it is a shell's."""
        if self.call.action != "shell":
            return ""
        given = self.call.first_argument("command", "cmd", "keystrokes", "code", "input", "chars") or ""
        return " ".join(map(str, given)) if isinstance(given, list) else str(given)

    @cached_property
    def commands(self) -> list[str]:
        """The script's simple commands, without the text that it only passes to them."""
        bare = _STRING.sub("''", _HEREDOC.sub(r"\2", self.script[:_LONGEST_COMMAND]))
        parts = (_PRELUDE.sub("", part, count=1).strip() for part in _SEPARATOR.split(bare))
        return [part for part in parts if part and not part.startswith("#")]

    @cached_property
    def programs(self) -> list[str]:
        """Those of its commands that do more than look at files or move them."""
        return [command for command in self.commands if command.split()[0] not in _HOUSEKEEPING]

    @cached_property
    def may_run_code(self) -> bool:
        if self.call.action == "shell":
            return bool(self.programs) or not self.commands
        if self.call.action is None:
            return self.may_act or bool(self.words & {"test", "tests", "check", "checks", "ci", "build", "verify"})
        return self.call.action == "delegate"

    @cached_property
    def written_file(self) -> str | None:
        """The file that it writes or edits, where that is plain."""
        if self.call.action in ("write", "edit"):
            path = self.call.first_argument("path", "file_path", "filePath", "filename")
            return str(path) if path else None
        if not _MAY_WRITE.passes(self.script):
            return None
        return next((found[1] for command in self.commands if (found := _WRITES.match(command))), None)

    @cached_property
    def edits_in_place(self) -> bool:
        if self.call.action == "edit":
            return True
        return _MAY_EDIT.passes(self.script) and any(_EDITS_IN_PLACE.match(command) for command in self.commands)

    @cached_property
    def changes_code(self) -> bool:
        if self.failed or _PROSE_FILE.search(self.written_file or ""):
            return False
        return self.edits_in_place or self.written_file is not None

    @cached_property
    def surely_did_nothing(self) -> bool:
        """It failed as a whole. Of several commands in a row, the earlier ones may have done their work."""
        if self.outcome == "refused":
            return True
        if self.call.action != "shell":
            return self.failed
        if not self.failed and "git " not in self.script:
            return False
        working = [command for command in self.commands if not _ONLY_PREPARES.match(command)]
        if len(working) == 1 and working[0].startswith("git ") and _GIT_REFUSES.search(self.output):
            return True
        return self.failed and len(working) == 1

    @cached_property
    def only_sets_up(self) -> bool:
        """It installs something, or asks what is installed."""
        return bool(self.programs) and all(_SETS_UP.search(program) for program in self.programs)


def since_last_change(attempts: list[Attempt]) -> list[Attempt]:
    """The last call that changed code, and those after it. All of them, if none did."""
    changes = [place for place, attempt in enumerate(attempts) if attempt.changes_code]
    return attempts[max(changes, default=0) :]
