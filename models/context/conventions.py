"""What harnesses mean by their labels, tools and markers.

Other modules look a meaning up here, and never ask which harness wrote a trace. To support a new harness, add rows.
What each tool does, by its name, is in the default policy, because users can change that.
"""

import re
from dataclasses import dataclass

from inview.models.facts.trace import Block
from inview.models.rules.policy import Action


@dataclass(frozen=True, slots=True)
class LabelMeaning:
    """What a harness's label says of the block that has it."""

    shows_change: bool = False
    """It holds only the changed lines of a file, so earlier copies are out of date."""
    names_only: bool = False
    """It names a file in place of the content, which a compaction removed."""
    wrapper_tokens: int | None = None
    """The size of its unlogged wrapper, where that is far longer than usual."""


@dataclass(frozen=True, slots=True)
class ToolHabits:
    """What a tool does that neither its arguments nor its result show."""

    default_output_mode: str = "content"
    """What a search returns when the call has no `output_mode`."""
    answer_key: str = ""
    """For a tool that ends a run, the argument that the person is shown."""
    waits: bool = False
    """It only looks again at something that is running."""
    typed_key: str = ""
    """For a tool that types into a running process, the argument with the keys. With none, it only waits."""


@dataclass(frozen=True, slots=True)
class Wrapper:
    """A harness's header above a tool's output. Its footers are removed only when this header is present."""

    header: re.Pattern[str]
    footers: list[re.Pattern[str]]


_LABELS = {
    # Claude Code
    "edited_text_file": LabelMeaning(shows_change=True),
    "compact_file_reference": LabelMeaning(names_only=True),
    "task_reminder": LabelMeaning(wrapper_tokens=130),
    "todo_reminder": LabelMeaning(wrapper_tokens=130),
}
_TOOLS = {
    "Grep": ToolHabits(default_output_mode="files_with_matches"),
    "BashOutput": ToolHabits(waits=True),
    "TaskOutput": ToolHabits(waits=True),
    "write_stdin": ToolHabits(typed_key="chars"),
    "finish": ToolHabits(answer_key="message"),
    "submit": ToolHabits(answer_key="answer"),
    "final_answer": ToolHabits(answer_key="answer"),
    "attempt_completion": ToolHabits(answer_key="result"),
}
_NO_MEANING = LabelMeaning()
_NO_HABITS = ToolHabits()


def label_meaning(block: Block) -> LabelMeaning:
    return _LABELS.get(block.label or "", _NO_MEANING)


def tool_habits(tool: str) -> ToolHabits:
    return _TOOLS.get(tool, _NO_HABITS)


def open_file_start(output: str) -> int | None:
    """Where the numbered lines begin, if the output is SWE-agent's view of its open file."""
    # The plain test is far quicker than the pattern, and rules out nearly every output.
    if "lines total)]" in output and (header := _OPEN_FILE_HEADER.search(output)):
        return header.end()
    return None


def _wrapper(header: str, *footers: str) -> Wrapper:
    return Wrapper(re.compile(header), [re.compile(footer) for footer in footers])


# Rules and memory files that a harness puts in the system prompt, which its log may leave out.
LOADED_UNLOGGED = re.compile(
    r"(?:^|/)(?:(?:CLAUDE|AGENTS|GEMINI|MEMORY)(?:\.local)?\.md|\.claude/rules/.*|\.cursorrules)$"
)
# One tool that views, creates and edits says which in its `command` argument.
EDITOR_COMMANDS: dict[str, Action] = {
    "view": "read",
    "create": "write",
    "str_replace": "edit",
    "insert": "edit",
    "undo_edit": "edit",
}
# SWE-agent holds one file open. These commands change it, and only their output names it.
EDITS_OPEN_FILE = re.compile(r"\s*+(?:edit|insert|create)\s")
_OPEN_FILE_HEADER = re.compile(r"^\[File: [^\n]{1,500} lines total\)\]", re.MULTILINE)
# A file in a patch for Codex's `apply_patch`.
PATCHED_FILE = re.compile(r"^\*\*\* (Add|Update|Delete) File: (.+)$", re.MULTILINE)

_NUMBER = "[0-9]{1,7}"
_EXIT = "(?P<exit>-?[0-9]{1,4})"
_RANGE = f"(?P<first>{_NUMBER})-(?P<last>{_NUMBER})"
_TOTAL = f"(?P<total>{_NUMBER})"

# The named groups of a header or a footer say what it tells:
#   exit, failed         how the command ended
#   first, last, total   the lines shown, and the file's length
#   more, next           how many lines are left, and the first of them
#   cut                  some of the output is missing
#   running              the command had not ended, so some may be missing
#   terminal             the output is a screen, with the shell's prompts in it
WRAPPERS = (
    # Codex
    _wrapper(
        rf"(?:Command: (?s:.*?)\n)??(?:(?:Process exited with code |Exit code: ){_EXIT}\n"
        r"|Process (?P<running>running) with[^\n]*+\n"
        r"|(?:Chunk ID|Wall time|Process |Original token|Exit code|Total output)[^\n]*+\n){1,8}Output:\n?"
    ),
    _wrapper(r"Script (?:(?P<running>running)|(?P<failed>failed))?[^\n]*+\n(?:[^\n]*+\n){0,4}?Output:\n{0,2}"),
    # mini-swe-agent
    _wrapper(rf"(?:<exception>(?s:.*?)</exception>\n)?<returncode>{_EXIT}</returncode>\n(?:<output>\n)?"),
    _wrapper(r"The last command <command>(?s:.*?)</command> (?P<running>timed out)[^\n]*+\n"),
    # Agents that get results as plain messages
    _wrapper(r"(?:Observation|OBSERVATION):\s"),
    # AutoGen
    _wrapper(rf"exitcode: {_EXIT} \(execution \w{{1,20}}\)\s{{1,4}}Code output: ?"),
    # Gemini CLI
    _wrapper(
        r"(?:Command: (?s:.*?)\nDirectory: [^\n]*+\n)?(?:Output|Stdout): ",
        r"(?:Error|Stderr|Signal|Background PIDs|Process Group PGID): .*|Exit Code: \(none\)",
        f"Exit Code: {_EXIT}",
    ),
    _wrapper(
        rf"\s?IMPORTANT: The file content has been truncated\.\nStatus: Showing lines {_RANGE} of {_TOTAL} total "
        r"lines\.\n(?:Action: [^\n]*+\n)?(?:\n--- FILE CONTENT \(truncated\) ---\n)?"
    ),
    # OpenCode
    _wrapper(
        r"<path>[^\n]{1,1000}</path>\n<type>file</type>\n<content>\n?|<file>\n(?=[0-9]{5}\|)", "</(?:content|file)>"
    ),
    # Editors in the style of Anthropic's, and OpenHands
    _wrapper(r"Here's the result of running `cat -n` on [^\n]*+\n"),
    _wrapper(r"\[(?:An error occurred during execution|There was an error during command execution)\.\]\n"),
    # Inspect
    _wrapper(
        r"\s?The output of your call to \S{1,200} was (?P<cut>too long) to be displayed\.\n[^\n]*+\n"
        r"<START_TOOL_OUTPUT>\n?",
        "<END_TOOL_OUTPUT>",
    ),
    # Terminus
    _wrapper(r"Current terminal state:\n"),
    _wrapper(r"(?P<terminal>New Terminal Output|(?P<running>Current Terminal Screen)):\n++"),
)
# Footers that need no header to be known.
FOOTERS = [
    re.compile(footer)
    for footer in (
        # OpenHands
        rf"\[(?:The command completed|Command finished) with exit code {_EXIT}\b.*\]",
        r"\[The command (?P<running>has no new output|timed out) after .*\]",
        r"\[(?:Current working directory|Python interpreter): .*\]",
        # SWE-agent
        r"bash-\$|\((?:Open file|Current directory): .*\)",
        # OpenCode and pi
        rf"\(End of file - total {_TOTAL} lines\)",
        rf"[(\[](?:Output capped at [^.]{{1,20}}\. )?Showing lines {_RANGE}(?: of {_TOTAL})?\b.*[)\]]",
        rf"\[(?P<more>{_NUMBER}) more lines in file\. Use offset=(?P<next>{_NUMBER}) to continue\.?\]",
        r"\(File has (?P<cut>more lines)\. .*\)",
        r"Command exited with code [0-9]{1,4}",
    )
]
# Tells the exit status, and stays part of the output.
LEADING_EXIT = re.compile(f"Exit code:? {_EXIT}")
# Stands in for an empty output.
NO_OUTPUT = {"(empty)", "(no output)", "Your command ran successfully and did not produce any output."}
# Says that the output was cut, wherever it stands in a line.
CUT_MARKS = (
    "<response clipped>",
    "<tool_output_masked>",
    "Output too large. ",
    "This file is too large to display entirely",
    "... eliding lines ",
    "but the output was truncated. ",
)
# Starts the preview of an output that was saved to a file.
PREVIEW_TAG = "<persisted-output>"
# Stands in for content that was removed.
PLACEHOLDER = re.compile(r"^Outdated window with [0-9]+ lines omitted|\AVisited URL .*\nContent omitted", re.MULTILINE)
# A tool that reads files was given a folder.
FOLDER_LISTING = re.compile(r"Here's the files and directories up to |<path>[^\n]*+\n<type>directory</type>")
# The person, or a rule that acts for them, did not let a call run.
REFUSED_CALL = re.compile(
    r"The user (?:doesn't want to|rejected|denied|declined)|(?:rejected|denied|cancell?ed) by (?:the )?user"
    r"|Permission (?:to use \S+ .{0,80}|for this \w+ )(?:has been|was) denied"
)
# MCP's flag, where a client gave the model the whole result as JSON or as Python prints it.
ERROR_FLAG = re.compile(r"""\bis_?[eE]rror\\*["']?(?:: ?|=)[tT]rue\b""")
# How a result starts when the harness could not carry out the call, whatever follows.
FAILED_CALL = re.compile(
    r"(?:\w+ ){1,2}failed(?::| for `)(?<!tests failed:)(?<![0-9] failed:)"
    r"|Your proposed edit has introduced new syntax error"
    r"|<tool_use_error>|(?:meta=None content=\[TextContent\(type='text', text=.)?(?:Error executing tool|MCP error)\b"
)
# A model call that the person ended, which is no failure of the run.
STOPPED_BY_USER = re.compile(r"abort|interrupt|cancel", re.IGNORECASE)
# A harness's answer to a reply that it could not run.
FORMAT_COMPLAINT = re.compile(
    r"\A\W*(?:Your (?:last )?(?:output|response) (?:did not use|was not formatted|could not be parsed)"
    r"|Please always provide EXACTLY ONE|Format error|No tool calls found|Previous response had parsing errors"
    r"|Could not parse LLM output|Invalid Format:|\[ERROR\] You did not use a tool)"
)
# A tool call that a model wrote into its reply, where no harness runs it.
CALL_AS_TEXT = re.compile(r"^(?:<(?:tool_call|function_calls?|function=\w+|invoke)\b|\w+\{\"\w+\": )", re.MULTILINE)
