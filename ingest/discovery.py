"""Where Claude Code and Codex usually keep their logs. Nothing here runs unless the user asks."""

import os
from dataclasses import dataclass
from datetime import UTC, datetime
from pathlib import Path


@dataclass(frozen=True, slots=True)
class FoundLog:
    path: Path
    producer: str
    modified: datetime
    size: int


def usual_folders() -> list[tuple[str, Path]]:
    claude = Path(os.environ.get("CLAUDE_CONFIG_DIR") or Path.home() / ".claude")
    codex = Path(os.environ.get("CODEX_HOME") or Path.home() / ".codex")
    return [("Claude Code", claude / "projects"), ("Codex", codex / "sessions"), ("Codex", codex / "archived_sessions")]


def find_logs() -> list[FoundLog]:
    """Newest first, from names and dates alone. A Claude Code subagent loads with its session and is not listed."""
    found = []
    for producer, folder in usual_folders():
        for path in folder.glob("*/*.jsonl" if producer == "Claude Code" else "**/rollout-*.jsonl"):
            if path.is_file() and not path.name.startswith("agent-"):
                status = path.stat()
                found.append(FoundLog(path, producer, datetime.fromtimestamp(status.st_mtime, UTC), status.st_size))
    return sorted(found, key=lambda log: log.modified, reverse=True)
