"""Commands that work on the store."""

from pathlib import Path
from typing import Annotated

import typer

from inview.viewer.cli.commands.options import AsJson, NoMask, PolicyPath, StorePath, finish


def ingest(
    paths: Annotated[list[str], typer.Argument(metavar="PATH...", help="Files, folders or archives.")],
    tags: Annotated[list[str] | None, typer.Option("--tag", metavar="TAG", help="Tag them. Can be repeated.")] = None,
    jobs: Annotated[
        int | None, typer.Option(min=1, metavar="N", help="Processes that read. Default: one for each core.")
    ] = None,
    scheduler: Annotated[
        str | None, typer.Option(metavar="ADDRESS", help="Read on a Dask cluster whose workers see the same paths.")
    ] = None,
    store: StorePath = None,
    policy: PolicyPath = None,
    as_json: AsJson = False,
    no_mask: NoMask = False,
) -> None:
    """Add traces to the store."""
    from inview.ingest.store.arrow import start_without_pandas
    from inview.ingest.store.tags import checked_tags
    from inview.models.context.text.plurals import counted
    from inview.viewer.cli import terminal
    from inview.viewer.cli.workspace import Workspace
    from inview.viewer.wording import phrases

    start_without_pandas()
    workspace = Workspace(store, policy)
    rows = []
    for path, receipt in workspace.ingest(paths, jobs, scheduler, checked_tags(tags or [])):
        if as_json:
            row = {"id": receipt.id, "path": path, "format": receipt.format}
            rows.append(row | {"warnings": receipt.warnings, "outcome": receipt.outcome})
        else:
            calls = counted(receipt.calls, "call")
            print(terminal.plain(f"{receipt.id} ({receipt.format}, {calls}): {phrases.OUTCOMES[receipt.outcome]}"))
    finish(workspace, rows if as_json else None)


def list_traces(store: StorePath = None, as_json: AsJson = False, no_mask: NoMask = False) -> None:
    """List the stored traces."""
    from inview.viewer.cli import summaries, terminal
    from inview.viewer.cli.workspace import Workspace
    from inview.viewer.report import json_output
    from inview.viewer.wording.stored_secrets import learn_titles

    workspace = Workspace(store, with_policy=False)
    traces = workspace.store.traces()
    if traces:
        learn_titles(workspace.store)
    if outdated := [stored for stored in traces if stored.outdated]:
        terminal.warn(
            f"warning: an older version of inview stored {len(outdated)} of these, so their figures may be wrong. "
            f"Load them again, as in: inview ingest {outdated[0].loaded_from}"
        )
    if as_json:
        finish(workspace, list(map(json_output.stored_json, traces)))
    summaries.show_library(traces)


def remove(
    ids: Annotated[
        list[str] | None, typer.Argument(metavar="ID...", help="Stored traces' ids, or the starts of them.")
    ] = None,
    erase: Annotated[
        bool,
        typer.Option("--erase", help="Take their notes and tags too. With no ID, take spans that led to no call."),
    ] = False,
    store: StorePath = None,
) -> None:
    """Remove traces from the store, leaving none of their text in it. Their logs are not touched."""
    from inview.ingest.store.received import unused_spans
    from inview.models.context.text.plurals import counted
    from inview.viewer.cli import terminal
    from inview.viewer.cli.workspace import Workspace

    if not ids and not erase:
        raise typer.BadParameter("name a trace to remove", param_hint="ID...")
    workspace = Workspace(store, with_policy=False)
    found = workspace.stored_ids(ids or [], removed_too=erase)
    if found:
        workspace.store.remove(*found, erase=erase)
    for trace_id in found:
        terminal.say(f"{trace_id}: {'erased' if erase else 'removed'}")
    if not ids and workspace.store.path.exists():
        unused = unused_spans(workspace.store.path)
        workspace.store.remove(unused_spans=[spans.id for spans in unused])
        terminal.say("The store was rewritten. Of the traces that were removed, only their notes and tags are left.")
        if unused:
            terminal.say(f"Removed {counted(len(unused), 'group')} of received spans that led to no call.")
    finish(workspace)


def backup(
    target: Annotated[Path, typer.Argument(metavar="FILE", help="A new file. It is a store: open it with --store.")],
    store: StorePath = None,
) -> None:
    """Copy the store, with its notes, while it is in use."""
    from inview.ingest.store.copies import back_up
    from inview.ingest.store.received import unspool
    from inview.viewer.cli import terminal
    from inview.viewer.cli.workspace import Workspace

    path = Workspace(store, with_policy=False).store.path
    unspool(path)
    back_up(path, target)
    terminal.say(f"{target}: written")
