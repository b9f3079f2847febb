"""Writes a postmortem."""

from enum import StrEnum
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from inview.viewer.cli.commands.options import (
    NoMask,
    Paths,
    PolicyPath,
    Reserve,
    StorePath,
    Window,
    finish,
)

if TYPE_CHECKING:
    from inview.models.context.steps import Step
    from inview.models.results.analysis import Analysis


class ReportFormat(StrEnum):
    html = "html"
    markdown = "markdown"


def report(
    paths: Paths,
    output: Annotated[
        Path | None,
        typer.Option(
            "--output", "-o", metavar="FILE", help="Default: inview-report.html or .md; - for standard output."
        ),
    ] = None,
    format_: Annotated[
        ReportFormat | None, typer.Option("--format", help="Default: markdown for a FILE that ends in .md, else html.")
    ] = None,
    step: Annotated[
        list[str] | None, typer.Option(metavar="N", help="A step to give the budget of, by number or id. Repeatable.")
    ] = None,
    no_mask: NoMask = False,
    no_text: Annotated[bool, typer.Option("--no-text", help="Leave out all of the trace's text.")] = False,
    window: Window = None,
    output_reserve: Reserve = None,
    store: StorePath = None,
    policy: PolicyPath = None,
) -> None:
    """Write a postmortem: one HTML file that opens offline, or Markdown for a ticket."""
    from inview.viewer.cli import terminal
    from inview.viewer.cli.outputs import STANDARD_OUTPUT, Outputs
    from inview.viewer.cli.workspace import Workspace
    from inview.viewer.report.formats import FORMATS
    from inview.viewer.report.overview import Overview
    from inview.viewer.report.postmortem import Postmortem
    from inview.viewer.wording.redaction import Mode, Redactor

    if not format_:
        named_markdown = output and output.suffix.lower() in (".md", ".markdown")
        format_ = ReportFormat.markdown if named_markdown else ReportFormat.html
    mode: Mode = "plain" if no_mask else "masked"
    if no_text:
        mode = "none"
    form = FORMATS[format_]
    output = output or Path(f"inview-report{form.suffix}")
    workspace = Workspace(store, policy)
    outputs = Outputs(workspace, paths, policy, private=mode == "plain")
    documents = []
    for path, analysis in workspace.analyses(paths, window, output_reserve):
        outputs.origin(path, analysis.trace)
        overview = Overview(analysis, workspace.notes(analysis.trace), Redactor(analysis.trace, mode))
        steps = [_step(analysis, name) for name in step or []]
        replays = workspace.replays(analysis.trace)
        documents.append(Postmortem(overview, form.most_rows, steps, replays).document())
    if documents:
        outputs.write(output, form.write(documents).encode())
        if output != STANDARD_OUTPUT:
            terminal.tell(f"Wrote {output}")
    finish(workspace)


def _step(analysis: "Analysis", name: str) -> "Step":
    from inview.models.facts.errors import InviewError

    by_name = {step.call.id: step for step in analysis.steps} | {str(step.number): step for step in analysis.steps}
    if name not in by_name:
        raise InviewError(f"{analysis.trace.id} has no step {name}; its last is {len(analysis.steps)}")
    return by_name[name]
