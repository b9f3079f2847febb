"""Sends a call again, changed."""

from enum import StrEnum
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from inview.viewer.cli.commands.options import AsJson, IgnoreCase, NoMask, StorePath, finish

if TYPE_CHECKING:
    from inview.models.analyses.replay.records import Condition


class ApiName(StrEnum):
    chat = "chat"
    responses = "responses"
    messages = "messages"


Blocks = list[str] | None


def replay(
    trace: Annotated[str, typer.Argument(metavar="TRACE", help="A log of one trace, or a stored trace's id.")],
    step: Annotated[str, typer.Option(metavar="N", help="The step to send again, by number or id.")],
    endpoint: Annotated[str, typer.Option(metavar="URL", help="Where to send it: a base URL, or a whole route.")],
    without: Annotated[Blocks, typer.Option(metavar="BLOCK", help="A variant without these blocks.")] = None,
    restore: Annotated[Blocks, typer.Option(metavar="BLOCK", help="A variant with pruned blocks put back.")] = None,
    summary: Annotated[Blocks, typer.Option(metavar="BLOCK=TEXT", help="A variant with a summary for it.")] = None,
    cue: Annotated[Blocks, typer.Option(metavar="BLOCK=TEXT", help="A variant with a pointer and a cue.")] = None,
    pointer: Annotated[Blocks, typer.Option(metavar="BLOCK", help="A variant with a bare pointer for it.")] = None,
    expect: Annotated[str | None, typer.Option(metavar="TEXT", help="Count replies that hold this text.")] = None,
    expect_tool: Annotated[
        str | None, typer.Option(metavar="NAME", help="Count replies that call this tool, with any --expect text.")
    ] = None,
    ignore_case: IgnoreCase = False,
    search: Annotated[bool, typer.Option("--search", help="Find the blocks that cause it, by halving.")] = False,
    samples: Annotated[int, typer.Option(min=1, max=1000, metavar="N", help="Calls for each variant.")] = 10,
    max_calls: Annotated[int, typer.Option(min=1, metavar="N", help="The most calls to make.")] = 300,
    model: Annotated[str | None, typer.Option(metavar="NAME", help="Default: the recorded one.")] = None,
    api: Annotated[ApiName | None, typer.Option(help="Default: what the URL shows, else chat.")] = None,
    key_env: Annotated[
        str | None, typer.Option(metavar="NAME", help="The variable that holds the key. Default: INVIEW_REPLAY_KEY.")
    ] = None,
    max_tokens: Annotated[int, typer.Option(min=1, max=10**7, metavar="N", help="The longest reply.")] = 4096,
    temperature: Annotated[float | None, typer.Option(min=0, max=2, help="Default: the endpoint's.")] = None,
    yes: Annotated[bool, typer.Option("--yes", "-y", help="Send without asking.")] = False,
    dry_run: Annotated[bool, typer.Option("--dry-run", help="Write the requests as JSON, and send nothing.")] = False,
    output: Annotated[
        Path, typer.Option("--output", "-o", metavar="FILE", help="Where --dry-run writes; - for standard output.")
    ] = Path("-"),
    as_json: AsJson = False,
    no_mask: NoMask = False,
    store: StorePath = None,
) -> None:
    """Send a call again, as it was and changed, to see whether a block mattered.

    BLOCK is a block's id, several with commas between, or text that only one block holds. Each use of an option that
    takes one adds a variant. It asks before it sends, masks secrets in what it sends, and runs no tool.
    """
    from inview.ingest.replay.encoding import Sampling
    from inview.ingest.replay.endpoint import endpoint_at
    from inview.ingest.replay.requests import StepRequests
    from inview.models.analyses.replay.records import Expectation
    from inview.models.analyses.replay.variants import make_variant
    from inview.models.facts.errors import InviewError
    from inview.models.results.transcript.reading import RunTranscript
    from inview.viewer.cli import replaying
    from inview.viewer.cli.workspace import Workspace
    from inview.viewer.wording.masking import mask

    if expect == "" or expect_tool == "":
        raise typer.BadParameter("it cannot be empty", param_hint="--expect or --expect-tool")
    if output != Path("-") and not dry_run:
        raise typer.BadParameter("it goes with --dry-run", param_hint="--output")
    changes: list[tuple[Condition, str, str]] = []
    changes += [("without", names, "") for names in without or []]
    changes += [("put back", names, "") for names in restore or []]
    changes += [("summary", *_block_and_text(pair, "--summary")) for pair in summary or []]
    changes += [("pointer with a cue", *_block_and_text(pair, "--cue")) for pair in cue or []]
    changes += [("bare pointer", name, "") for name in pointer or []]
    target = endpoint_at(endpoint, api.value if api else None, key_env)

    workspace = Workspace(store, with_policy=False)
    analysis = replaying.only_trace(workspace, trace)
    if analysis is None:
        finish(workspace)
    chosen = RunTranscript(analysis).step_named(step)
    model = model or chosen.call.model
    if not model:
        raise InviewError(f"the log does not name the model of step {chosen.number}; give --model")
    requests = StepRequests(analysis, chosen, target, Sampling(model, max_tokens, temperature), mask)
    variants = [make_variant(analysis, chosen, *change) for change in changes]
    expectation = Expectation(text=expect, tool=expect_tool, ignore_case=ignore_case) if expect or expect_tool else None
    plan = requests.plan(variants, expectation, samples, max_calls, search)
    command = replaying.ReplayCommand(workspace, trace, analysis, requests, plan)
    if dry_run:
        command.write_requests(output)
    else:
        command.run(agreed=yes, as_json=as_json)
    finish(workspace)


def _block_and_text(pair: str, option: str) -> tuple[str, str]:
    block, _, text = pair.partition("=")
    if not block or not text.strip():
        raise typer.BadParameter("write it as BLOCK=TEXT", param_hint=option)
    return block, text
