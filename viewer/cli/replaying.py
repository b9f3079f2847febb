"""The course of `inview replay`: it says what it would send, asks, sends, and prints what came of it."""

import json
import sys
from dataclasses import dataclass
from itertools import islice
from pathlib import Path
from typing import Any

import typer

from inview.ingest.replay.requests import StepRequests
from inview.ingest.replay.running import ReplayRun, ReplaySaver, replay_for
from inview.ingest.replay.sending import sender
from inview.ingest.store.database import connect
from inview.models.analyses.replay.rates import differ, p_value
from inview.models.analyses.replay.records import Replay, ReplayPlan, Variant
from inview.models.context.text.plurals import counted
from inview.models.facts.errors import InviewError
from inview.models.results.analysis import Analysis
from inview.viewer.cli import terminal
from inview.viewer.cli.outputs import Outputs
from inview.viewer.cli.workspace import Workspace
from inview.viewer.report import json_output
from inview.viewer.report.display_table import DisplayTable
from inview.viewer.report.document import Excerpt, Heading, Paragraph
from inview.viewer.report.replays import plain_text, replay_parts, variant_line
from inview.viewer.wording import masking
from inview.viewer.wording.phrases import dollars, estimate
from inview.viewer.wording.redaction import Redactor

_INTERRUPTED = 130


def only_trace(workspace: Workspace, name: str) -> Analysis | None:
    """The one trace that a name stands for. None if it could not be read, which has been reported."""
    found = [analysis for _, analysis in islice(workspace.analyses([name]), 2)]
    if len(found) > 1:
        raise InviewError(f"{name} holds several traces; load it with inview ingest, and give the id of one")
    return found[0] if found else None


@dataclass(frozen=True)
class ReplayCommand:
    workspace: Workspace
    name: str
    """The trace, as the user named it."""
    analysis: Analysis
    requests: StepRequests
    plan: ReplayPlan

    def write_requests(self, output: Path) -> None:
        """Writes each request as it would be sent. A search's own depend on its replies, and are not known yet."""
        self._announce(paid_for=0)
        requests = [
            {"variant": masking.mask_json(variant.model_dump()), "body": self.requests.body(variant)}
            for variant in (Variant(), *self.plan.variants)
        ]
        document = {"endpoint": self.plan.endpoint, "approximations": self.plan.approximations, "requests": requests}
        outputs = Outputs(self.workspace, [self.name], None, private=not masking.is_on())
        outputs.origin(self.name, self.analysis.trace)
        outputs.write(output, json.dumps(document, indent=2).encode() + b"\n")
        terminal.tell("Nothing was sent.")

    def run(self, *, agreed: bool, as_json: bool) -> None:
        store = self.workspace.store.path
        # Replies are stored with their trace. A store that cannot take them must fail before any is paid for.
        trace_ids = self.workspace.open_all([self.name])
        if not trace_ids:
            return
        with connect(store, write=True):
            pass
        replay = replay_for(store, trace_ids[0], self.plan)
        self._announce(paid_for=len(replay.replies))
        if not agreed:
            _ask()
        with sender(self.requests.endpoint) as send, terminal.Progress() as progress:

            def show_progress(count: int) -> None:
                progress.show(count / self.plan.max_calls, counted(count, "call"))

            run = ReplayRun(ReplaySaver(store, trace_ids[0], replay), self.requests, send, show_progress)
            try:
                run.finish()
            except KeyboardInterrupt:
                raise typer.Exit(_INTERRUPTED) from None
            finally:
                progress.hide()
                if run.replay.trials and as_json:
                    self._print_json(trace_ids[0], run.replay)
                elif run.replay.trials:
                    self._print(run.replay)

    @property
    def _redactor(self) -> Redactor:
        return Redactor.as_shown(self.analysis.trace)

    def _announce(self, paid_for: int) -> None:
        plan = self.plan
        calls = plan.max_calls - paid_for
        cost = self.requests.estimate(plan, calls)
        key_variable = self.requests.endpoint.key_variable
        key = f"the key in {key_variable}" if key_variable else "no key"
        terminal.tell(f"Replay sends the input of step {self.requests.step.number} to {plan.endpoint}, with {key}.")
        terminal.tell(f"Model: {plan.model}")
        for number, variant in enumerate(plan.variants, 1):
            terminal.tell(f"Variant {number}. {plain_text(variant_line(variant, self.analysis, self._redactor))}")
        count = f"{calls:,}"
        if plan.candidates:
            count = f"at most {count}, to search {counted(len(plan.candidates), 'block')}"
        terminal.tell(f"Calls: {count}; each has up to {estimate(cost.input_tokens)} tokens of input.")
        if paid_for:
            terminal.tell(f"It goes on from an unfinished run, which made {counted(paid_for, 'call')}.")
        if cost.likely_dollars is None:
            terminal.tell("Estimated price: unknown, since this model has no list price.")
        else:
            most = f"{dollars(cost.most_dollars)} if every reply is as long as --max-tokens allows"
            terminal.tell(f"Estimated price: {dollars(cost.likely_dollars)} at list prices, or {most}.")
        if plan.approximations:
            terminal.warn(f"Approximate: {'; '.join(plan.approximations)}.")

    def _print(self, replay: Replay) -> None:
        for part in replay_parts(replay, self.analysis, self._redactor):
            match part:
                case Heading():
                    terminal.say(plain_text(part.line), "bold")
                case Paragraph():
                    terminal.say(plain_text(part.line), part.style)
                case Excerpt():
                    for line in part.text.splitlines():
                        terminal.say(f"  | {line}")
                case DisplayTable():
                    terminal.print_table(part)

    def _print_json(self, trace_id: str, replay: Replay) -> None:
        row = {"id": trace_id, "path": self.name, "step": self.requests.step.number, "replay": _replay_json(replay)}
        print(json_output.document([row], self.workspace.problems).decode())


def _replay_json(replay: Replay) -> dict[str, Any]:
    """The stored record, with each trial's figures."""
    record = replay.model_dump(mode="json")
    record["approximate"] = bool(replay.plan.approximations)
    if expectation := replay.plan.expectation:
        control = expectation.rate(replay.trials[0].replies)
        for row, trial in zip(record["trials"], replay.trials, strict=True):
            rate = expectation.rate(trial.replies)
            row |= {"hits": rate.hits, "samples": rate.samples, "interval": rate.interval}
            if trial.purpose == "variant":
                row |= {"p_value": p_value(rate, control), "differs": differ(rate, control)}
    return record


def _ask() -> None:
    if not sys.stdin or not sys.stdin.isatty():
        raise InviewError("nothing was sent: there is no terminal to ask in; give --yes to agree, or --dry-run")
    if not typer.confirm("Send?", err=True):
        terminal.tell("Nothing was sent.")
        raise typer.Exit(1)
