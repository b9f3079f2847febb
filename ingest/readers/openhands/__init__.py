"""OpenHands: the SDK's events and the older actions and observations, in a folder, a list or an evaluation's output."""

from collections.abc import Iterator

from inview.ingest.assembly.episodes import as_episodes
from inview.ingest.files.anomalies import Anomalies
from inview.ingest.files.log_files import LogFile
from inview.ingest.readers import Reader
from inview.ingest.readers.openhands.containers import companions, conversations, group, recognises
from inview.ingest.readers.openhands.replay import OpenHandsReplay
from inview.models.facts.trace import Trace


def _read(files: list[LogFile]) -> Iterator[Trace]:
    damage = Anomalies()

    def traces() -> Iterator[Trace]:
        for conversation in conversations(files, damage):
            trace = OpenHandsReplay(conversation).trace(READER.name)
            if conversation.events and not trace.invocations:
                damage.note("run", conversation.events[0][1], "with no model call")
            yield trace

    return as_episodes(traces(), damage)


READER = Reader("openhands", recognises, _read, group, companions, version=2)
