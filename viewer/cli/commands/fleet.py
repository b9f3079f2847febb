"""Commands that work across the stored traces."""

import sys
from dataclasses import asdict, replace
from pathlib import Path
from typing import Annotated

import typer

from inview.viewer.cli.commands.options import AsJson, IgnoreCase, NoMask, SearchText, StorePath, finish

_SHOWN_TRACES = 20
_SHOWN_ROWS = 200
_MOST = 10**9


def search(
    text: SearchText,
    ignore_case: IgnoreCase = False,
    limit: Annotated[
        int | None,
        typer.Option(min=1, max=_MOST, metavar="N", help=f"Traces to list. Default: {_SHOWN_TRACES}, or all as JSON."),
    ] = None,
    store: StorePath = None,
    no_mask: NoMask = False,
    as_json: AsJson = False,
) -> None:
    """Find a text in all stored traces, and say whether a model was given it."""
    from inview.ingest.store.scope import Scope, count_traces
    from inview.ingest.store.search import search_store
    from inview.viewer.cli import summaries
    from inview.viewer.cli.workspace import Workspace
    from inview.viewer.wording.stored_secrets import masked_hits

    workspace = Workspace(store, with_policy=False)
    stored = count_traces(workspace.store)
    most = limit or (_MOST if as_json else _SHOWN_TRACES)
    found = search_store(workspace.store.path, text, Scope(), ignore_case=ignore_case, most=most)
    found = replace(found, hits=masked_hits(workspace.store, found.hits))
    if as_json:
        finish(workspace, list(map(asdict, found.hits)))
    elif stored:
        summaries.show_search(found)
    else:
        summaries.show_library([])


def sql(
    query: Annotated[
        str | None, typer.Argument(metavar="[QUERY]", help="One SELECT, or - to read it. Without it, lists the views.")
    ] = None,
    limit: Annotated[
        int | None,
        typer.Option(min=1, max=_MOST, metavar="N", help=f"Rows. Default: {_SHOWN_ROWS}, or 100,000 as JSON or CSV."),
    ] = None,
    timeout: Annotated[int, typer.Option(min=1, max=100, metavar="SECONDS", help="Stop the query after this.")] = 10,
    store: StorePath = None,
    no_mask: NoMask = False,
    as_json: AsJson = False,
    as_csv: Annotated[bool, typer.Option("--csv", help="Print CSV that is safe to open in a spreadsheet.")] = False,
) -> None:
    """Query the store's views. A query can only read."""
    from inview.ingest.store.query import QueryError, QueryLimits, run_query
    from inview.ingest.store.views import views
    from inview.viewer.cli import summaries, terminal
    from inview.viewer.cli.workspace import Workspace
    from inview.viewer.report import query_results
    from inview.viewer.wording.stored_secrets import masked_failure, masked_result

    if as_json and as_csv:
        raise typer.BadParameter("choose one of --json and --csv")
    if query is None:
        if as_json or as_csv:
            raise typer.BadParameter("there is nothing to run", param_hint="QUERY")
        for name, view in views().items():
            terminal.say(f"{name}: {view.meaning}", "bold")
            terminal.say(f"  {', '.join(view.columns)}")
        return
    if query == "-":
        query = sys.stdin.buffer.read().decode("utf-8-sig", "replace")
    default_rows = QueryLimits().rows if as_json or as_csv else _SHOWN_ROWS
    limits = QueryLimits(limit or default_rows, timeout)
    library = Workspace(store, with_policy=False).store
    try:
        result = masked_result(library, run_query(library, query, limits))
    except QueryError as error:
        raise QueryError(masked_failure(library, error)) from None
    if as_json:
        print(query_results.result_json(result).decode())
    elif as_csv and sys.stdout.isatty():
        for line in query_results.result_csv(result).splitlines():
            terminal.say(line)
    elif as_csv:
        sys.stdout.buffer.write(query_results.result_csv(result).encode())
        sys.stdout.flush()
    else:
        summaries.show_result(result)
    if result.truncated:
        terminal.warn(f"warning: rows after the first {limits.rows:,} were left out; see --limit")


def tag(
    ids: Annotated[list[str], typer.Argument(metavar="ID...", help="Stored traces' ids, or the starts of them.")],
    add: Annotated[list[str] | None, typer.Option(metavar="TAG", help="A tag to add. Can be repeated.")] = None,
    remove: Annotated[list[str] | None, typer.Option(metavar="TAG", help="A tag to remove. Can be repeated.")] = None,
    store: StorePath = None,
) -> None:
    """Add and remove stored traces' tags, and print the tags that they then have."""
    from inview.ingest.store.tags import add_tags, checked_tags, read_tags, remove_tags
    from inview.viewer.cli import terminal
    from inview.viewer.cli.workspace import Workspace

    added, removed = checked_tags(add or ()), checked_tags(remove or ())
    if set(added) & set(removed):
        raise typer.BadParameter("a tag cannot be both added and removed")
    workspace = Workspace(store, with_policy=False)
    if found := workspace.stored_ids(ids):
        add_tags(workspace.store.path, found, added)
        remove_tags(workspace.store.path, found, removed)
        for trace_id, tags in read_tags(workspace.store.path, found).items():
            terminal.say(f"{trace_id}: {', '.join(tags) or 'no tags'}")
    finish(workspace)


def dump(
    folder: Annotated[Path, typer.Argument(metavar="FOLDER", help="It is made if it does not exist.")],
    view: Annotated[
        list[str] | None, typer.Option(metavar="NAME", help="Write only this view. Can be repeated.")
    ] = None,
    store: StorePath = None,
) -> None:
    """Write each of the store's views as a Parquet file."""
    from inview.ingest.store.dump import dump_views
    from inview.models.context.text.plurals import counted
    from inview.viewer.cli import terminal
    from inview.viewer.cli.workspace import Workspace

    for path, rows in dump_views(Workspace(store, with_policy=False).store, folder, view or ()).items():
        terminal.say(f"{path}: {counted(rows, 'row')}")
