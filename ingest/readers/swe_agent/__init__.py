"""Trajectories of SWE-agent, from 0.x to 1.1."""

from collections.abc import Iterator

from inview.ingest.assembly.episodes import read_episodes
from inview.ingest.files.documents import member
from inview.ingest.files.log_files import LogFile
from inview.ingest.files.records import Json
from inview.ingest.readers import Reader
from inview.ingest.readers.swe_agent.replay import SweAgentReplay
from inview.models.facts.trace import Trace


def _recognises(record: Json) -> bool:
    run = (record.get("attempts") or [record])[0]
    steps = run.get("trajectory")
    if not isinstance(steps, list):
        return False
    if not steps:
        return "history" in run and member(run, "info") is not None
    return any(isinstance(step, dict) and step.keys() >= {"action", "observation", "response"} for step in steps)


def _attempts(record: Json) -> list[Json]:
    """An agent that retries keeps every attempt, and repeats the best one at the top level."""
    attempts: list[Json] = record.get("attempts") or [record]
    return attempts


def _read(files: list[LogFile]) -> Iterator[Trace]:
    return read_episodes(
        files[0], _attempts, lambda document, run, builder: SweAgentReplay(document, run, builder).read(READER.name)
    )


READER = Reader("swe-agent", _recognises, _read, version=2)
