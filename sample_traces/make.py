"""Writes the sample traces from their stories."""

from pathlib import Path

from inview.ingest.assembly.native.writer import native_lines
from inview.sample_traces.stories import coding, drill, incident, support

STORIES = {
    "1-lost-to-compaction.jsonl": coding.story,
    "2-crowded-support-agent.jsonl": support.story,
    "3-unopened-evidence.jsonl": incident.story,
    "4-recovery-drill.jsonl": drill.story,
}


def write_samples(folder: Path) -> None:
    for name, story in STORIES.items():
        (folder / name).write_bytes(b"".join(native_lines(story())))


if __name__ == "__main__":
    write_samples(Path(__file__).parent)
