"""Takes off what a harness puts around a tool's output, and keeps what that said."""

import re
from contextlib import suppress
from dataclasses import dataclass

from pydantic_core import from_json

_NUMBER = "[0-9]{1,7}"
_EXIT = "(?P<exit>-?[0-9]{1,4})"
_RANGE = f"(?P<first>{_NUMBER})-(?P<last>{_NUMBER})"
_TOTAL = f"(?P<total>{_NUMBER})"
_REACH, _MOST_LAYERS = 20_000, 12


def _row(header: str, *trailers: str) -> tuple[re.Pattern[str], list[re.Pattern[str]]]:
    return re.compile(header), [re.compile(trailer) for trailer in trailers]


# A header, and the closing lines that only it vouches for. Named groups say what is known: `exit`, `failed`, the lines
# shown (`first`, `last`, `total`, `more`), `cut`, and `running` for output that may or may not be all there is.
_HEADERS = (
    # Codex
    _row(
        rf"(?:Command: (?s:.*?)\n)??(?:(?:Process exited with code |Exit code: ){_EXIT}\n"
        r"|Process (?P<running>running) with[^\n]*+\n"
        r"|(?:Chunk ID|Wall time|Process |Original token|Exit code|Total output)[^\n]*+\n){1,8}Output:\n?"
    ),
    _row(r"Script (?:(?P<running>running)|(?P<failed>failed))?[^\n]*+\n(?:[^\n]*+\n){0,4}?Output:\n{0,2}"),
    # mini-swe-agent
    _row(rf"(?:<exception>(?s:.*?)</exception>\n)?<returncode>{_EXIT}</returncode>\n(?:<output>\n)?"),
    _row(r"The last command <command>(?s:.*?)</command> (?P<running>timed out)[^\n]*+\n"),
    # Agents that get results as plain messages
    _row(r"(?:Observation|OBSERVATION):\s"),
    # Gemini CLI
    _row(
        r"(?:Command: (?s:.*?)\nDirectory: [^\n]*+\n)?(?:Output|Stdout): ",
        r"(?:Error|Stderr|Signal|Background PIDs|Process Group PGID): .*|Exit Code: \(none\)",
        f"Exit Code: {_EXIT}",
    ),
    _row(
        rf"\s?IMPORTANT: The file content has been truncated\.\nStatus: Showing lines {_RANGE} of {_TOTAL} total "
        r"lines\.\n(?:Action: [^\n]*+\n)?(?:\n--- FILE CONTENT \(truncated\) ---\n)?"
    ),
    # OpenCode
    _row(r"<path>[^\n]{1,1000}</path>\n<type>file</type>\n<content>\n?|<file>\n(?=[0-9]{5}\|)", "</(?:content|file)>"),
    # Editors in the style of Anthropic's, and OpenHands
    _row(r"Here's the result of running `cat -n` on [^\n]*+\n"),
    _row(r"\[(?:An error occurred during execution|There was an error during command execution)\.\]\n"),
    # Inspect
    _row(
        r"\s?The output of your call to \S{1,200} was (?P<cut>too long) to be displayed\.\n[^\n]*+\n"
        r"<START_TOOL_OUTPUT>\n?",
        "<END_TOOL_OUTPUT>",
    ),
    # Terminus
    _row(r"Current terminal state:\n"),
    _row(r"(?P<terminal>New Terminal Output|(?P<running>Current Terminal Screen)):\n++"),
)
# Closing lines that need no header to be known.
_TRAILERS = [
    re.compile(trailer)
    for trailer in (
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
_PROMPT = re.compile(
    r"^(?:\([\w.-]{1,60}\) )?[\w.-]{1,60}@[\w.-]{1,80}:[^\n#$]{1,300}[#$](?: [^\n]*+)?$\n?", re.MULTILINE
)
_NO_OUTPUT = {"(empty)", "(no output)", "Your command ran successfully and did not produce any output."}
_LEADING_EXIT = re.compile(f"Exit code:? {_EXIT}")


@dataclass(frozen=True, slots=True)
class Unwrapped:
    body: str
    failed: bool = False
    running: bool = False
    cut: bool = False
    first: int | None = None
    last: int | None = None
    total: int | None = None


def unwrap(text: str) -> Unwrapped:
    if text.startswith("{") and '"returncode"' in text[:40] and (found := _from_json(text)):
        return found
    body, said, trailers = text, dict[str, str](), _TRAILERS
    if leading := _LEADING_EXIT.match(text):
        said |= leading.groupdict()
    for header, own in _HEADERS:
        if opening := header.match(body, 0, _REACH):
            body, trailers = body[opening.end() :], own + trailers
            said |= _groups(opening)
    body = body.removesuffix("</output>") if len(body) < len(text) else body
    for _ in range(_MOST_LAYERS):
        line = body[-2000:].rstrip().rpartition("\n")[2]
        closing = next(filter(None, (trailer.fullmatch(line) for trailer in trailers)), None)
        if not closing:
            break
        body = body.rstrip().removesuffix(line).rstrip("\r\n")
        said |= _groups(closing)
    if "terminal" in said:
        body = _PROMPT.sub("", body).strip("\n")
    first, last, total = (int(said[key]) if key in said else None for key in ("first", "last", "total"))
    if "more" in said:
        last = int(said["next"]) - 1
        first, total = max(1, last - body.count("\n")), last + int(said["more"])
    failed = "failed" in said or said.get("exit", "0") != "0"
    body = "" if len(body) < 80 and body.strip() in _NO_OUTPUT else body
    return Unwrapped(body, failed, "running" in said, "cut" in said, first, last, total)


def _groups(match: re.Match[str]) -> dict[str, str]:
    return {name: value for name, value in match.groupdict().items() if value}


def _from_json(text: str) -> Unwrapped | None:
    with suppress(ValueError):
        data = from_json(text)
        pieces = [data[key] for key in ("output", "output_head", "output_tail") if isinstance(data.get(key), str)]
        if pieces:
            return Unwrapped("\n".join(pieces), bool(data.get("returncode")), cut="output" not in data)
    return None
