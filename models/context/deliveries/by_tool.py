"""What a tool other than the shell delivered, from its action, its arguments and its result."""

from collections.abc import Iterator
from dataclasses import replace

from inview.models.context.conventions import PATCHED_FILE, tool_habits
from inview.models.context.deliveries.by_search import entry_deliveries, hit_deliveries, match_deliveries
from inview.models.context.deliveries.delivery import Delivery, How
from inview.models.context.text.names import canonical, is_url, mentions
from inview.models.context.tools.arguments import QUERY_KEYS, ArtifactName, named_by_call
from inview.models.context.tools.calls import ToolCall
from inview.models.context.tools.non_content import is_empty, is_metadata, is_refusal
from inview.models.context.tools.output import ToolOutput
from inview.models.context.tools.programs import FileAccess

_PATCH_KEYS = ("input", "patch", "patchText")
_START_KEYS = ("offset", "start_line", "line_start", "from_line", "start")
_RANGE_KEYS = {
    *_START_KEYS,
    "limit",
    "end_line",
    "view_range",
    "max_lines",
    "lines",
    "page",
    "pages",
    "section",
    "cursor",
}


def tool_deliveries(call: ToolCall, block: int | None, result: ToolOutput) -> Iterator[Delivery]:
    """`block` is the number of the call's result, if it has one."""
    named = list(named_by_call(call))
    names = [artifact.name for artifact in named]
    if call.action in ("write", "edit"):
        yield from _changes(call, names, block, result)
    elif call.action == "search":
        if block is not None:
            yield from _search(call, names, block, result)
    elif call.action == "list" or (call.action is None and _has_query(call) and not named):
        if block is not None:
            yield from entry_deliveries(call.block, block, result)
    elif call.action not in ("delegate", "none"):
        yield from _reads(call, named, block, result)


def _has_query(call: ToolCall) -> bool:
    return not QUERY_KEYS.isdisjoint(call.arguments)


def _search(call: ToolCall, places: list[str], block: int, result: ToolOutput) -> Iterator[Delivery]:
    mode = call.arguments.get("output_mode")
    if mode is None:
        mode = tool_habits(call.tool).default_output_mode
    if result.failed or result.is_stand_in:
        return
    if mode != "content":
        yield from match_deliveries(call.block, block, result, call.cwd)
        return
    searched = [FileAccess(place, "search", cwd=call.cwd) for place in places or [call.cwd or "."]]
    within = places[0] if len(places) == 1 and places[0] != "." else None
    yield from hit_deliveries(searched, call.block, block, result, alone=True, within=within)


def _reads(call: ToolCall, named: list[ArtifactName], block: int | None, result: ToolOutput) -> Iterator[Delivery]:
    for name, is_id in named:
        asked = Delivery(name, call.block, "nothing", How.READ, asked=call.block, is_id=is_id)
        if block is None:
            yield asked
        elif is_url(name) and is_empty(result.body) and not (result.failed or result.has_media):
            yield replace(asked, block=block, how=How.EMPTY)
        else:
            yield _read(call, result, replace(asked, block=block), alone=len(named) == 1)
    if named or block is None or result.failed or result.is_error or result.is_stand_in:
        return
    # A tool that finds its URLs in a prompt answers the prompt, and does not return the pages.
    for mention in mentions(str(call.arguments.get("prompt", ""))):
        if is_url(mention.name):
            yield Delivery(canonical(mention.name), block, "digest", How.DIGEST, asked=call.block)


def _read(call: ToolCall, result: ToolOutput, asked: Delivery, alone: bool) -> Delivery:
    """How much of an artifact a read gave. `alone` means that the call named no other."""
    if _is_the_json_file(call, result, asked):
        return _read_in_range(call, result, replace(asked, extent="part"))
    if result.failed or result.is_error:
        return replace(asked, how=How.FAILED_READ, failed=True)
    if result.is_stand_in:
        return replace(asked, how=How.NOTICE)
    if is_refusal(result):
        return replace(asked, how=How.REFUSAL, failed=True)
    # A tool that is known to read files gives their text, even where that looks like metadata.
    if call.action != "read" and is_metadata(result):
        return replace(asked, how=How.METADATA)
    if call.action == "digest" or result.is_summary:
        return replace(asked, extent="digest", how=How.DIGEST)
    lines = result.numbered if alone else ()
    total = None
    if result.showing and alone:
        stated_lines, total = result.showing
        if not lines and not result.is_cut:
            lines = stated_lines
    part = replace(asked, extent="part", lines=lines, total_lines=total)
    if total and lines == ((1, total),):
        return replace(part, extent="whole")
    if result.is_cut:
        return replace(part, how=How.CUT_READ, page=result.page)
    if result.page or result.has_more:
        return replace(part, how=How.PAGE, page=result.page)
    if total or result.is_paged:
        return part
    if _has_query(call):
        return replace(part, how=How.SEARCH_HITS, lines=())
    return _read_in_range(call, result, part)


def _is_the_json_file(call: ToolCall, result: ToolOutput, asked: Delivery) -> bool:
    """Whether a read gave a JSON file's own text, in which members such as `has_more` are not the tool speaking."""
    if call.action != "read" or result.failed or not asked.artifact.endswith(".json") or result.data is None:
        return False
    wraps_it = isinstance(result.data, dict) and result.data.keys() & {"content", "text", "path", "error"}
    return not wraps_it


def _read_in_range(call: ToolCall, result: ToolOutput, part: Delivery) -> Delivery:
    """How much a read gave, judged by the range that it asked for, when its result does not say."""
    bounds = {key: value for key, value in call.arguments.items() if key in _RANGE_KEYS and value}
    start = call.first_argument(*_START_KEYS) or 1
    view_range = bounds.get("view_range")
    if isinstance(view_range, list) and len(view_range) == 2:
        start, bounds["end_line"] = view_range
    lines = part.lines
    first = lines[0][0] if lines else start
    from_top = first in (0, 1)
    limit = bounds.get("limit")
    ended = (isinstance(limit, int) and result.line_count < limit) or bounds.get("end_line") == -1
    if (ended or not bounds) and from_top and len(lines) <= 1:
        return replace(part, extent="whole", total_lines=lines[0][1] if lines else None)
    if ended and lines:
        return replace(part, total_lines=lines[-1][1])
    if isinstance(limit, int):
        return part
    return replace(part, may_be_whole=from_top or not lines or "end_line" not in bounds)


def _changes(call: ToolCall, names: list[str], block: int | None, result: ToolOutput) -> Iterator[Delivery]:
    """The agent's own writes and edits. It knows what it wrote, whether or not the write went through."""
    patch = str(call.first_argument(*_PATCH_KEYS) or "")
    changed = [(canonical(path.strip(), call.cwd), verb == "Add") for verb, path in PATCHED_FILE.findall(patch)]
    if not changed:
        changed = [(name, call.action == "write") for name in names]
    for name, written_whole in changed:
        edit = Delivery(name, call.block, "part", How.OWN_EDIT, changes=not result.failed)
        yield replace(edit, extent="whole", how=How.OWN_WRITE) if written_whole else edit
        if block is not None and len(names) == 1 and result.numbered:
            yield Delivery(name, block, "part", How.EDIT_ECHO, result.numbered, asked=call.block)
