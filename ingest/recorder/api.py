"""The recorder's public face. Only `wrap` raises: any other failure is logged, and listed in `problems`."""

import json
import weakref
from collections.abc import Iterable, Mapping
from datetime import datetime
from hashlib import sha256
from os import PathLike
from pathlib import Path
from typing import Any, Literal, Self, TypeVar, cast

from inview.ingest.decoders.responses import read_response
from inview.ingest.files.records import parse
from inview.ingest.recorder.call_writer import CallWriter
from inview.ingest.recorder.declarations import AwaitedCut, AwaitedEvent, SoughtText
from inview.ingest.recorder.output import RecordingFile
from inview.ingest.recorder.pending_call import PendingCall
from inview.ingest.recorder.recording import Recording
from inview.ingest.recorder.tap import tapped
from inview.models.facts.taxonomy import Kind, Rung, Source, Tier
from inview.models.facts.trace import Agent, Block, Contract, Cut, Failure, ReferenceEvent

Client = TypeVar("Client")

# A stand-in for what is not known until a call bears the declaration out.
_LATER = "?"


class Recorder:
    """Writes one trace to `path` as the run goes. If that file exists, the trace gets a numbered name beside it."""

    def __init__(
        self,
        path: str | PathLike[str],
        *,
        title: str | None = None,
        description: str | None = None,
        project: str | None = None,
        task: str | None = None,
        constructed: bool = False,
        window: int | None = None,
        output_reserve: int | None = None,
    ) -> None:
        self._output = RecordingFile(Path(path).absolute())
        self._writer = CallWriter(self._output, window, output_reserve)
        self._recording = Recording(self._writer)
        facts = {"title": title, "description": description, "project": project, "task": task}
        self._recording.do("the header", lambda: self._output.start(constructed=constructed, **facts))
        weakref.finalize(self, self._recording.close)

    @property
    def path(self) -> Path:
        return self._output.path

    @property
    def problems(self) -> tuple[str, ...]:
        """What could not be recorded so far."""
        return self._output.problems

    def wrap(self, client: Client, *, agent: str | None = None, window: int | None = None) -> Client:
        """A copy of an OpenAI or Anthropic client, direct or through a cloud, whose model calls are recorded.

        With `agent`, they all belong to that one context window. Otherwise each conversation is an agent.
        Raises TypeError for a client that cannot be hooked.
        """
        name = self._name(agent)
        # The listener holds the recorder, which so stays open for as long as the client lives.
        return cast(Client, tapped(client, lambda request: self._recording.listen(request, name, window)))

    def record(
        self,
        request: Mapping[str, Any],
        response: object = None,
        *,
        agent: str | None = None,
        error: str | None = None,
    ) -> None:
        """A call that some other client made: its two bodies, in the shape of one of the three APIs."""

        def add() -> None:
            answer = read_response(_plain(response))
            if error:
                answer.error = str(error)
            self._writer.add_call(PendingCall(_plain(dict(request)), lambda _: None, self._name(agent)), answer)

        self._recording.do("a call", add)

    def declare(
        self,
        text: str,
        *,
        source: Source | None = None,
        tier: Tier | None = None,
        kind: Kind | None = None,
        artifact: str | None = None,
        objective: bool = False,
    ) -> str:
        """Says what a text is, before the first call that sends it. Returns the text."""

        def add() -> None:
            given = {"source": source, "tier": tier, "kind": kind, "artifact": artifact}
            facts = {name: value for name, value in given.items() if value is not None}
            block = self._output.checked(Block, id=_LATER, **({"kind": "notice"} | facts))
            valid = {name: getattr(block, name) for name in facts if name in block.model_fields_set}
            self._writer.markings.add(_sought(text).text, valid, bool(objective))

        self._recording.do("a declaration", add)
        return text

    def prune(
        self,
        *texts: str,
        kind: Literal["dropped", "cleared", "truncated", "compacted"] | None = None,
        trigger: str | None = None,
        summary: str | None = None,
    ) -> None:
        """Says why these texts are about to leave the input; with none, why whatever leaves next does."""

        def add() -> None:
            usual_kind = "compacted" if summary else "dropped"
            cut = self._output.checked(Cut, kind=kind or usual_kind, trigger=trigger)
            stand_in = _sought(summary).text.strip() if summary else None
            self._writer.cuts.append(AwaitedCut(cut, tuple(map(_sought, texts)), stand_in))
            if stand_in:
                self._writer.markings.add(stand_in, {"kind": "summary"}, objective=False)

        self._recording.do("a cut", add)

    def externalise(
        self,
        text: str,
        pointer: str,
        *,
        cue: str | None = None,
        object: str | None = None,
        representation: str | None = None,
        version: str | None = None,
        locator: str | PathLike[str] | None = None,
        scope: Iterable[str] = (),
        provenance: str | None = None,
        horizon: datetime | None = None,
        success: Literal["found", "bytes_match", "admitted"] | None = None,
        payload_tokens: int | None = None,
        write_tokens: int | None = None,
        trigger: str | None = None,
    ) -> None:
        """Says that you keep `text` behind `pointer`, and on what terms. Keeping it is up to you."""

        def add() -> None:
            contract = self._output.checked(
                Contract,
                pointer=pointer,
                cue=cue,
                object=object,
                representation=representation,
                version=version,
                locator=locator,
                scope=_several(scope),
                provenance=provenance,
                horizon=horizon,
                sha256=_hash(text),
                success=success,
                payload_tokens=payload_tokens,
                write_tokens=write_tokens,
            )
            cut = self._output.checked(Cut, kind="externalised", trigger=trigger)
            self._writer.add_contract(contract, _sought(text), cut)

        self._recording.do("a contract", add)

    def event(
        self,
        rung: Rung,
        artifact: str,
        *,
        text: str | None = None,
        call_id: str | None = None,
        ok: bool = True,
        failure: Failure | None = None,
        detail: str | None = None,
        lines: Iterable[tuple[int, int]] = (),
        total_lines: int | None = None,
        version: str | None = None,
        representation: str | None = None,
        locator: str | PathLike[str] | None = None,
        candidates: Iterable[str] = (),
        tokens: int | None = None,
    ) -> None:
        """Says that an artifact reached a rung of the ladder, or failed at it.

        `rendered` and `admitted` are written only once a call's input bears them out: `admitted` needs the `text`,
        or the `call_id` of the tool result that carries it. For `returned`, `text` gives the hash.
        """

        def add() -> None:
            event = self._output.checked(
                ReferenceEvent,
                artifact=artifact,
                rung=rung,
                invocation=_LATER,
                ok=ok and failure in (None, "selection", "interpretability"),
                failure=failure,
                detail=detail,
                lines=tuple(lines),
                total_lines=total_lines,
                version=version,
                representation=representation,
                locator=locator,
                candidates=_several(candidates),
                sha256=_hash(text) if text is not None and rung == "returned" and not lines else None,
                tokens=tokens,
            )
            if rung == "admitted" and event.ok and not (text or call_id):
                raise ValueError("an admission needs text or call_id")
            self._writer.add_event(AwaitedEvent(event, _sought(text) if text else None, call_id and str(call_id)))

        self._recording.do("an event", add)

    def close(self, outcome: str | None = None, *, reward: float | None = None) -> None:
        """Ends the trace. A call that is still under way is written as abandoned."""
        self._recording.close(outcome, reward)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def _name(self, agent: str | None) -> str | None:
        with self._recording.guard("an agent's name"):
            return None if agent is None else Agent(id=agent).id
        return None


def _sought(text: str) -> SoughtText:
    if not isinstance(text, str) or not text.strip():
        raise ValueError("a text must be a string that is not blank")
    return SoughtText(text)


def _hash(text: str) -> str:
    return sha256(text.encode(errors="replace")).hexdigest()


def _several(names: Iterable[str]) -> tuple[str, ...]:
    return (names,) if isinstance(names, str) else tuple(names)


def _plain(body: object) -> Any:
    """JSON values, as a server would get them. Histories often hold an SDK's own objects."""

    def dumped(value: Any) -> Any:
        return value.model_dump(mode="json", exclude_none=True) if hasattr(value, "model_dump") else str(value)

    return parse(json.dumps(body, default=dumped))
