"""The command that prints a transcript."""

from typing import Annotated

import typer

from inview.viewer.cli.commands.options import AsJson, NoMask, PolicyPath, StorePath, finish


def show(
    path: Annotated[str, typer.Argument(metavar="PATH", help="A file, a folder, an archive, or a stored trace's id.")],
    step: Annotated[
        str | None, typer.Option(metavar="N", help="One step, by number or id, with what the model had in view.")
    ] = None,
    block: Annotated[str | None, typer.Option(metavar="ID", help="One block, whole.")] = None,
    store: StorePath = None,
    policy: PolicyPath = None,
    no_mask: NoMask = False,
    as_json: AsJson = False,
) -> None:
    """Print a run's transcript, or one step or block of it."""
    from inview.ingest.loading.scan import Problem
    from inview.models.facts.errors import InviewError
    from inview.models.results.transcript.reading import RunTranscript
    from inview.viewer.cli.transcript import print_transcript
    from inview.viewer.cli.workspace import Workspace
    from inview.viewer.report.transcript_json import shown_json

    workspace = Workspace(store, policy)
    rows = []
    is_found = False
    lack = None
    for name, analysis in workspace.analyses([path]):
        transcript = RunTranscript(analysis)
        try:
            chosen_step = None if step is None else transcript.step_named(step)
            chosen_block = None if block is None else transcript.block_named(block)
        except InviewError as error:
            # A PATH can hold several traces, and one of the others may have it.
            lack = Problem(name, str(error))
            continue
        is_found = True
        if as_json:
            rows.append(shown_json(transcript, name, chosen_step, chosen_block))
        else:
            print_transcript(transcript, chosen_step, chosen_block)
    if lack and not is_found:
        workspace.report(lack)
    finish(workspace, rows if as_json else None)
