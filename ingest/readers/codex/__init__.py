"""Codex CLI rollouts. A thread is one file or several. Opened as a folder, a subagent's joins its parent's trace."""

from collections import defaultdict
from collections.abc import Iterator

from inview.ingest.assembly.builder import TraceBuilder
from inview.ingest.assembly.families import note_missing_subagents
from inview.ingest.assembly.transcript import Transcript
from inview.ingest.files.anomalies import Anomalies, Place
from inview.ingest.files.documents import text_at
from inview.ingest.files.log_files import LogFile
from inview.ingest.files.records import Json, as_text
from inview.ingest.files.resuming import after_reading
from inview.ingest.readers import Reader
from inview.ingest.readers.codex.replay import CodexReplay, ThreadState
from inview.ingest.readers.codex.rollouts import (
    Rollouts,
    base_of,
    companion_folder,
    companions,
    first_ordinal,
    group,
    meta_of,
    parent_of,
    spawn_of,
    thread_of,
    without_copies,
)
from inview.models.facts.ids import stable_id
from inview.models.facts.trace import MAIN, Agent, Trace

_TYPES = {"session_meta", "response_item", "event_msg", "turn_context", "compacted"}


def _read(files: list[LogFile]) -> Iterator[Trace]:
    builder = TraceBuilder(Anomalies())
    rollouts = Rollouts(files)
    session = next(session for session in rollouts.sessions() if files[0] in session)
    root = meta_of(files[0])
    spawned: dict[str, Place] = {}
    for thread, own in Rollouts(without_copies(session)).threads.items():
        meta = meta_of(own[0])
        if thread == parent_of(root):
            builder.anomalies.circle("thread", Place(own[0].name, 1))
        agent = MAIN if thread == thread_of(files[0]) else thread
        builder.agents[agent] = _agent(agent, meta, root)
        builder = _replay_thread(builder, agent, own, rollouts, spawned)
    present = {name for file in session for name in _names(meta_of(file)) if name}
    note_missing_subagents(spawned, present, builder.anomalies)
    identity = as_text(root.get("id")) or stable_id(builder.first_call_id)
    yield builder.build(identity, READER.name, by_time=True, earlier=files[0].last_trace, project=text_at(root, "cwd"))


def _replay_thread(
    builder: TraceBuilder, agent: str, own: list[LogFile], rollouts: Rollouts, spawned: dict[str, Place]
) -> TraceBuilder:
    """Replays a thread's files, each from the point that it continues, and adds its subagents to `spawned`.

    It gives the builder to go on with, which is another if reading was resumed.
    """
    files = rollouts.with_bases(own)
    ends: dict[LogFile | None, set[int]] = defaultdict(set)
    for file in files:
        ends[rollouts.base_file(file)].add(first_ordinal(file))
    states: dict[LogFile | None, dict[int, ThreadState]] = defaultdict(dict)
    summarisers: set[str] = set()
    latest_call = None
    for file in files:
        base = states[rollouts.base_file(file)].get(first_ordinal(file))
        state = base.branch() if base else _empty_state(builder, agent, file)
        if (base or not base_of(meta_of(file))) and state.transcript.parent != latest_call:
            state.transcript.cut("rewound", "revert")
        replay = CodexReplay(file, state, summarisers, ends[file], context_only=file not in own)
        # Reading can resume only where the replay owes nothing to another file, and none continues it.
        if len(builder.agents) == 1 and files == [file] and not ends[file]:
            replay = after_reading(file, replay)
            replay.finish()
            builder = replay.builder
        else:
            replay.read(file)
        states[file] = replay.states
        spawned.update(replay.spawned.values())
        latest_call = replay.transcript.parent or latest_call
    return builder


def _empty_state(builder: TraceBuilder, agent: str, file: LogFile) -> ThreadState:
    transcript = Transcript(builder, agent)
    # Until its opening record is read, a rollout may lack its start.
    transcript.partial = True
    if base := base_of(meta_of(file)):
        detail = f"continuing {base.rollout[:60]}, whose log is missing or cut short"
        builder.anomalies.note("rollout", Place(file.name, 1), detail)
    return ThreadState(transcript)


def _names(meta: Json) -> tuple[str | None, ...]:
    """What a parent may call this thread."""
    return text_at(meta, "id"), text_at(meta, "agent_path"), text_at(spawn_of(meta), "agent_path")


def _agent(identity: str, meta: Json, root: Json) -> Agent:
    parent = parent_of(meta)
    if identity == MAIN:
        parent = None
    elif parent == root.get("id"):
        parent = MAIN
    name = " ".join(as_text(meta[key]) for key in ("agent_nickname", "agent_role") if meta.get(key))
    return Agent(id=identity, name=name or None, parent=parent)


def _recognises(record: Json) -> bool:
    return record.get("type") in _TYPES and isinstance(record.get("payload"), dict)


READER = Reader("codex", _recognises, _read, group, companions, companion_folder=companion_folder, version=2)
