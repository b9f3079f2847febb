"""The Agent Trajectory Interchange Format, which Harbor writes for every agent that it runs."""

from collections.abc import Iterator

from inview.ingest.assembly.builder import TraceBuilder
from inview.ingest.assembly.episodes import as_reward, run_id
from inview.ingest.files.anomalies import Anomalies
from inview.ingest.files.documents import member, text_at
from inview.ingest.files.log_files import LogFile
from inview.ingest.files.records import Json
from inview.ingest.readers import Reader
from inview.ingest.readers.atif.links import Library, companions, group, is_trajectory, is_trial_result
from inview.ingest.readers.atif.replay import Replay, folder_of
from inview.models.facts.trace import MAIN, Trace


def _recognises(record: Json) -> bool:
    return is_trajectory(record) or is_trial_result(record)


def _read(files: list[LogFile]) -> Iterator[Trace]:
    shared = Anomalies()
    library = Library(files, shared)
    result, rewards = library.result, member(library.result, "verifier_result", "rewards")
    scores = list(rewards.values()) if isinstance(rewards, dict) and len(rewards) == 1 else [member(rewards, "reward")]
    for root in library.roots():
        builder = TraceBuilder(Anomalies())
        replay = Replay(library, builder, MAIN, root)
        replay.run()
        trace = builder.build(
            run_id(builder, root.value.get("session_id"), root.value.get("trajectory_id")),
            READER.name,
            by_time=bool(replay.sidechains),
            title=text_at(result, "trial_name"),
            description=text_at(root.value, "notes"),
            project=folder_of(root.value),
            task=text_at(result, "task_name"),
            outcome=text_at(result, "exception_info", "exception_type"),
            reward=as_reward(scores[0]),
        )
        yield trace.model_copy(update={"warnings": shared.warnings() + trace.warnings})


READER = Reader("atif", _recognises, _read, group, companions)
