"""Results of tau-bench and tau2, in which an agent serves a simulated customer."""

import json
from collections.abc import Iterator
from contextlib import suppress
from typing import Any

from inview.ingest.assembly.builder import TraceBuilder, read_time
from inview.ingest.assembly.episodes import as_reward, content_id, read_episodes
from inview.ingest.assembly.transcript import Transcript, unrecorded
from inview.ingest.decoders.content import result_parts
from inview.ingest.decoders.harness import as_typed
from inview.ingest.decoders.messages import message_parts, system_parts
from inview.ingest.decoders.parts import Part, written_call
from inview.ingest.decoders.tools import definition_parts
from inview.ingest.decoders.usage import filled_from, read_usage, with_billing
from inview.ingest.files.anomalies import Place
from inview.ingest.files.documents import JsonDocument, member, text_at
from inview.ingest.files.log_files import LogFile
from inview.ingest.files.records import Json, as_text
from inview.ingest.readers import Reader
from inview.models.facts.ids import stable_id
from inview.models.facts.trace import Trace, Usage

# How the ReAct and Act agents, which call tools in plain text, are given a result.
_API_OUTPUT = "API output: "


def _recognises(record: Json) -> bool:
    if isinstance(record.get("simulations"), list):
        return member(record, "info", "agent_info") is not None or any(map(_is_simulation, record["simulations"]))
    return _is_simulation(record) or ({"task_id", "reward"} <= record.keys() and isinstance(record.get("traj"), list))


def _is_simulation(record: Json) -> bool:
    return {"task_id", "termination_reason", "messages"} <= record.keys()


def _read(files: list[LogFile]) -> Iterator[Trace]:
    return read_episodes(files[0], lambda results: results.get("simulations", [results]), _episode)


def _episode(document: JsonDocument, episode: Json, builder: TraceBuilder) -> Trace:
    if "traj" in episode:
        return _trajectory(document, episode, builder)
    return _simulation(document, episode, builder)


def _trajectory(document: JsonDocument, episode: Json, builder: TraceBuilder) -> Trace:
    """tau-bench: the agent's own list of messages."""
    transcript = Transcript(builder)
    messages = episode["traj"]
    prompt = as_text(member(messages[0], "content")) if messages else ""
    lacking = unrecorded(system=False, tools='#Available tools\n[{"' not in prompt)
    asked = None
    for number, message in enumerate(messages):
        with builder.anomalies.guard(place := document.at(message)):
            parts = list(map(as_typed, message_parts(message)))
            if message["role"] == "assistant":
                action = [] if message.get("tool_calls") else _action(as_text(message.get("content")), str(number))
                transcript.call(None, parts + action, place, unrecorded=lacking)
                asked = action[0].call_id if action else None
            elif message["role"] == "user" and asked and as_text(message["content"]).startswith(_API_OUTPUT):
                transcript.add([Part("tool_result", "user", message["content"], call_id=asked)], place)
            else:
                transcript.add(parts, place)
    # An episode is written once, when it is over, and only its later turns tell it from another model's.
    identity = stable_id(episode.get("task_id"), episode.get("trial"), transcript.parent)
    return builder.build(identity, READER.name, reward=as_reward(episode.get("reward")), **_names(episode))


def _action(reply: str, call_id: str) -> list[Part]:
    with suppress(ValueError, LookupError, TypeError, RecursionError):
        action = json.loads(reply.rpartition("Action:")[2])
        if action["name"] != "respond":
            return [written_call(as_text(action["name"]), action["arguments"], call_id)]
    return []


def _simulation(document: JsonDocument, simulation: Json, builder: TraceBuilder) -> Trace:
    """tau2: the messages of both sides, of which the agent got only its own share."""
    transcript = Transcript(builder)
    info = document.value.get("info")
    task = _task(document.value, simulation.get("task_id"))
    with builder.anomalies.guard(place := document.at(info)):
        transcript.add(_instructions(info, task, simulation), place)
    scripted = len(member(task, "initial_state", "message_history") or ())
    for number, entry in enumerate(simulation.get("messages") or ()):
        for message in member(entry, "tool_messages") or [entry]:
            with builder.anomalies.guard(place := document.at(message)):
                if message.get("timestamp") and builder.anomalies.is_repeat(content_id(message), place, "message"):
                    continue
                if _is_customers_own(message):
                    text = as_text(message.get("tool_calls") or message.get("content"))
                    builder.unsent(transcript.agent, text, None, place)
                elif message["role"] != "assistant" or number < scripted or (number == 0 and _is_greeting(message)):
                    transcript.add(_parts(message), place)
                else:
                    _call(transcript, info, message, place)
    return builder.build(
        text_at(simulation, "id") or stable_id(transcript.parent),
        READER.name,
        outcome=text_at(simulation, "termination_reason"),
        reward=as_reward(member(simulation, "reward_info", "reward")),
        project=text_at(info, "environment_info", "domain_name"),
        **_names(simulation),
    )


def _task(results: Json, task_id: Any) -> Any:
    tasks = results.get("tasks")
    if not isinstance(tasks, list):
        return None
    return next((task for task in tasks if member(task, "id") == task_id), None)


def _call(transcript: Transcript, info: Any, message: Json, place: Place) -> None:
    transcript.call(
        None,
        _parts(message),
        place,
        model=text_at(info, "agent_info", "llm") or text_at(message, "raw_data", "model"),
        time=read_time(message.get("timestamp"), place, transcript.builder.anomalies),
        usage=_usage(message),
        stop_reason=text_at(message, "raw_data", "finish_reason"),
        unrecorded=unrecorded(system=True, tools=not member(info, "environment_info", "tool_defs")),
    )


def _usage(message: Json) -> Usage:
    """The provider's own usage where it is kept, since tau2's has only the two totals."""
    usage = filled_from(read_usage(member(message, "raw_data", "usage")), read_usage(message.get("usage")))
    return with_billing(usage, service_tier=member(message, "raw_data", "service_tier"))


def _instructions(info: Any, task: Any, simulation: Json) -> list[Part]:
    """What is logged of the system prompt and the tools. An agent that works with no customer gets the ticket too."""
    signatures = member(info, "environment_info", "tool_defs") or {}
    tools = [
        {"name": name, "description": tool.get("doc"), "parameters": tool.get("params")}
        for name, tool in signatures.items()
    ]
    policy = text_at(simulation, "policy") or text_at(info, "environment_info", "policy")
    parts = definition_parts(tools) + system_parts(policy)
    ticket = text_at(task, "ticket")
    if ticket and "solo" in as_text(member(info, "agent_info", "implementation")):
        parts.append(Part("user_message", "system", ticket, "ticket", continues=True))
    return parts


def _is_customers_own(message: Json) -> bool:
    return message.get("requestor") == "user" or (message["role"] == "user" and bool(message.get("tool_calls")))


def _is_greeting(message: Json) -> bool:
    """Whether the agent's opening line was written by the harness, and not by a model."""
    return not any(message.get(key) for key in ("usage", "raw_data", "tool_calls"))


def _parts(message: Json) -> list[Part]:
    if message["role"] == "tool":
        return result_parts(message.get("content"), message.get("id"), failed=bool(message.get("error")))
    parts = message_parts({key: message.get(key) for key in ("role", "content", "tool_calls")})
    return list(map(as_typed, parts))


def _names(episode: Json) -> dict[str, Any]:
    task = text_at(episode, "task_id")
    if not task:
        return {}
    trial = text_at(episode, "trial")
    return {"task": task, "title": f"Task {task}, trial {trial}" if trial else f"Task {task}"}


READER = Reader("tau", _recognises, _read, version=2)
