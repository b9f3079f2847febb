"""One sample of an evaluation, in one epoch, as a trace."""

from contextlib import suppress
from typing import Any

from inview.ingest.assembly.builder import TraceBuilder
from inview.ingest.assembly.episodes import as_reward
from inview.ingest.assembly.transcript import Transcript
from inview.ingest.files.anomalies import Anomalies
from inview.ingest.files.documents import JsonDocument
from inview.ingest.files.records import Json, as_text
from inview.ingest.readers.inspect.assembler import EventAssembler
from inview.ingest.readers.inspect.messages import SampleDecoder, usage_of
from inview.ingest.readers.inspect.scopes import EventScope, misplaced, scoped
from inview.models.facts.ids import stable_id
from inview.models.facts.trace import Trace

_GRADES = {"c": 1.0, "p": 0.5, "i": 0.0, "n": 0.0, "yes": 1.0, "no": 0.0, "true": 1.0, "false": 0.0}


def read_sample(sample: Json, evaluation: Json, document: JsonDocument, format_name: str) -> Trace:
    builder = TraceBuilder(Anomalies())
    older_layout = sample.get("transcript") or {}
    decoder = SampleDecoder(sample.get("attachments") or older_layout.get("content") or {})
    pool = (sample.get("events_data") or {}).get("messages") or sample.get("message_pool") or []
    assembler = EventAssembler(builder, decoder, pool)
    if events := sample.get("events") or older_layout.get("events"):
        _add_events(events, assembler, document)
    else:
        _replay(sample, evaluation, builder, decoder, document)
    scores: dict[str, Any] = {}
    outcome = None
    with builder.anomalies.guard(document.at(sample)):
        scores = _scores(sample)
        outcome = _outcome(sample, scores)
    project = as_text(evaluation.get("task"))
    task = "/".join(name for name in (project, as_text(sample.get("id"))) if name)
    epoch = sample.get("epoch")
    return builder.build(
        as_text(sample.get("uuid")) or stable_id(evaluation.get("task_id"), task, epoch, next(iter(builder.calls), "")),
        format_name,
        main=assembler.main,
        title=task if epoch == 1 else f"{task}, epoch {epoch}",
        project=project or None,
        task=task or None,
        outcome=outcome,
        reward=_reward(next(iter(scores.values()), None)),
    )


def _add_events(events: list[Any], assembler: EventAssembler, document: JsonDocument) -> None:
    anomalies = assembler.builder.anomalies
    # A model event holds its whole input, so no other kind of event, known or not, can add to it.
    for event, scope in scoped(events, EventScope()):
        with anomalies.guard(place := document.at(event)):
            if anomalies.is_repeat(event.get("uuid") if event["event"] == "model" else None, place, "call"):
                continue
            match event["event"]:
                case "model":
                    assembler.add_model_event(event, scope, place)
                case "tool":
                    assembler.add_tool_event(event)
                case "compaction":
                    assembler.add_compaction(event, scope)
    for span in misplaced(events):
        anomalies.note("span", document.at(span), "whose parent is not an earlier one")


def _replay(
    sample: Json, evaluation: Json, builder: TraceBuilder, decoder: SampleDecoder, document: JsonDocument
) -> None:
    """A log without events has only the conversation as it ended, and the usage of its last call."""
    transcript = Transcript(builder)
    model = as_text(evaluation.get("model"))
    for message in sample.get("messages") or ():
        with builder.anomalies.guard(place := document.at(message)):
            parts = decoder.message(message, model)
            if message["role"] == "assistant" and message.get("source") != "input":
                transcript.call(None, parts, place, model=model or None)
            else:
                transcript.add(parts, place)
    if transcript.parent:
        with builder.anomalies.guard(document.at(sample)):
            builder.amend_call(transcript.parent, usage=usage_of((sample.get("output") or {}).get("usage")))


def _scores(sample: Json) -> Json:
    """Each scorer's value. Older logs have a single score."""
    if scores := sample.get("scores"):
        return {name: score.get("value") for name, score in scores.items()}
    if score := sample.get("score"):
        return {"score": score.get("value")}
    return {}


def _outcome(sample: Json, scores: Json) -> str | None:
    said = [f"{name}: {as_text(value)}" for name, value in scores.items()]
    if limit := sample.get("limit"):
        said.insert(0, f"{limit['type']} limit")
    if error := sample.get("error"):
        said.insert(0, as_text(error["message"]).partition("\n")[0])
    return "; ".join(said) or None


def _reward(value: Any) -> float | None:
    """The first scorer's value, on Inspect's scale. One of several parts has no single figure."""
    if isinstance(value, dict) and len(value) == 1:
        (value,) = value.values()
    with suppress(ValueError, TypeError, OverflowError):
        return as_reward(float(_GRADES.get(value.lower(), value) if isinstance(value, str) else value))
    return None
