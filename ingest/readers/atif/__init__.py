"""The Agent Trajectory Interchange Format, which Harbor writes for every agent that it runs."""

from collections.abc import Iterator

from inview.ingest.assembly.builder import TraceBuilder
from inview.ingest.assembly.episodes import as_reward, run_id
from inview.ingest.files.anomalies import Anomalies
from inview.ingest.files.documents import member, text_at
from inview.ingest.files.log_files import LogFile
from inview.ingest.files.records import Json
from inview.ingest.readers import Reader
from inview.ingest.readers.atif.links import TrajectoryFiles, companions, group, is_trajectory, is_trial_result
from inview.ingest.readers.atif.replay import AtifReplay, folder_of
from inview.models.facts.trace import MAIN, Trace


def _recognises(record: Json) -> bool:
    return is_trajectory(record) or is_trial_result(record)


def _read(files: list[LogFile]) -> Iterator[Trace]:
    shared = Anomalies()
    library = TrajectoryFiles(files, shared)
    result = library.result
    for root in library.roots():
        builder = TraceBuilder(Anomalies())
        replay = AtifReplay(library, builder, MAIN, root)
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
            reward=_reward(result),
        )
        yield trace.model_copy(update={"warnings": shared.warnings() + trace.warnings})


def _reward(result: Json | None) -> float | None:
    """The verifier's only score, or else the one called "reward"."""
    scores = member(result, "verifier_result", "rewards")
    if isinstance(scores, dict) and len(scores) == 1:
        return as_reward(*scores.values())
    return as_reward(member(scores, "reward"))


READER = Reader("atif", _recognises, _read, group, companions, version=2)
