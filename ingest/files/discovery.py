"""Where coding agents usually keep their logs. Nothing here runs unless the user asks."""

import os
from contextlib import suppress
from dataclasses import dataclass
from datetime import UTC, datetime
from pathlib import Path
from typing import NamedTuple


@dataclass(frozen=True, slots=True)
class FoundLog:
    path: Path
    producer: str
    modified: datetime
    size: int


class _Usual(NamedTuple):
    producer: str
    variable: str
    """The environment variable that moves its home."""
    home: str
    folder: str
    pattern: str

    @property
    def path(self) -> Path:
        return Path(os.environ.get(self.variable) or Path.home() / self.home, self.folder).expanduser()


# OpenCode keeps its sessions in a database, so they have to be exported.
_USUAL = (
    _Usual("Claude Code", "CLAUDE_CONFIG_DIR", ".claude", "projects", "*/*.jsonl"),
    _Usual("Codex", "CODEX_HOME", ".codex", "sessions", "**/rollout-*.jsonl"),
    _Usual("Codex", "CODEX_HOME", ".codex", "archived_sessions", "**/rollout-*.jsonl"),
    _Usual("Gemini CLI", "GEMINI_CLI_HOME", "", ".gemini/tmp", "*/chats/session-*.json*"),
    _Usual("pi", "PI_CODING_AGENT_DIR", ".pi/agent", "sessions", "*/*.jsonl"),
    _Usual("pi", "PI_CODING_AGENT_SESSION_DIR", ".pi/agent/sessions", "", "*.jsonl"),
    _Usual("OpenClaw", "OPENCLAW_STATE_DIR", ".openclaw", "agents", "*/sessions/*.jsonl"),
)


def usual_folders() -> list[tuple[str, Path]]:
    return list(dict.fromkeys((usual.producer, usual.path) for usual in _USUAL))


def find_logs() -> list[FoundLog]:
    """Newest first, from names and dates alone. A subagent's log that loads with its session is not listed."""
    found = {}
    for usual in _USUAL:
        for path in usual.path.glob(usual.pattern):
            # An agent that is running may remove a log at any time.
            with suppress(OSError):
                if _is_session(path):
                    status = path.stat()
                    modified = datetime.fromtimestamp(status.st_mtime, UTC)
                    found[path] = FoundLog(path, usual.producer, modified, status.st_size)
    return sorted(found.values(), key=lambda log: log.modified, reverse=True)


def _is_session(path: Path) -> bool:
    """Gemini CLI leaves backups, and the document that it copied into a journal."""
    current = path.suffix == ".jsonl" or (path.suffix == ".json" and not path.with_suffix(".jsonl").exists())
    return current and path.is_file() and not path.name.startswith("agent-")
