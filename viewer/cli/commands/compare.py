"""Puts traces, steps or groups side by side."""

from collections.abc import Iterator
from typing import TYPE_CHECKING, Annotated

import typer

from inview.viewer.cli.commands.options import (
    AsJson,
    NoMask,
    Paths,
    PolicyPath,
    StorePath,
    finish,
)

if TYPE_CHECKING:
    from inview.models.results.analysis import Analysis
    from inview.models.results.comparison.subjects import Side
    from inview.viewer.cli.workspace import Workspace


def compare(
    paths: Paths,
    step: Annotated[
        list[str] | None,
        typer.Option(
            "--step",
            metavar="STEP",
            help="Compare steps, by number or id: one for all the traces, one for each, or several of one trace.",
        ),
    ] = None,
    group: Annotated[bool, typer.Option("--group", help="Make each PATH one column: the mean of its traces.")] = False,
    no_mask: NoMask = False,
    store: StorePath = None,
    policy: PolicyPath = None,
    as_json: AsJson = False,
) -> None:
    """Put traces, steps or groups of traces side by side."""
    from inview.models.results.comparison import columns
    from inview.viewer.cli.comparison import show_comparison
    from inview.viewer.cli.workspace import Workspace
    from inview.viewer.report.comparison_json import comparison_json

    if step and group:
        raise typer.BadParameter("a group has no steps, so it cannot go with --group", param_hint="--step")
    workspace = Workspace(store, policy)
    steps = step or []
    comparison = None
    read = [list(_without_dismissed(workspace, path)) for path in paths]
    try:
        # With a trace missing, several steps would be dealt to the wrong traces.
        if not (workspace.failed and len(steps) > 1):
            comparison = columns.compare(_sides(read, steps, group))
    finally:
        if as_json:
            print(comparison_json(comparison, [one for found in read for one in found], workspace.problems))
    if comparison and not as_json:
        show_comparison(comparison)
    finish(workspace)


def _without_dismissed(workspace: "Workspace", name: str) -> "Iterator[tuple[str, Analysis]]":
    from inview.ingest.store.notes import dismissed

    for path, analysis in workspace.analyses([name]):
        yield path, analysis.without(dismissed(workspace.notes(analysis.trace)))


def _sides(read: "list[list[tuple[str, Analysis]]]", steps: list[str], group: bool) -> "list[Side]":
    from inview.models.facts.errors import InviewError
    from inview.models.results.comparison.subjects import Side, Subject

    if group:
        return [Side(tuple(Subject(analysis) for _, analysis in found), found[0][0]) for found in read if found]
    analyses = [analysis for found in read for _, analysis in found]
    if len(steps) <= 1:
        return [Side((Subject.at(analysis, steps[0] if steps else None),)) for analysis in analyses]
    if len(analyses) == 1:
        analyses *= len(steps)
    if len(steps) != len(analyses):
        raise InviewError(f"there are {len(analyses)} traces and {len(steps)} steps; give one --step, or one for each")
    return [Side((Subject.at(analysis, step),)) for analysis, step in zip(analyses, steps, strict=True)]
