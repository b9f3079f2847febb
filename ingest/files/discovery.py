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


class _LogFolder(NamedTuple):
    """A folder in which one coding agent keeps its logs."""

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
_LOG_FOLDERS = (
    _LogFolder("Claude Code", "CLAUDE_CONFIG_DIR", ".claude", "projects", "*/*.jsonl"),
    _LogFolder("Codex", "CODEX_HOME", ".codex", "sessions", "**/rollout-*.jsonl*"),
    _LogFolder("Codex", "CODEX_HOME", ".codex", "archived_sessions", "**/rollout-*.jsonl*"),
    _LogFolder("Gemini CLI", "GEMINI_CLI_HOME", "", ".gemini/tmp", "*/chats/session-*.json*"),
    _LogFolder("pi", "PI_CODING_AGENT_DIR", ".pi/agent", "sessions", "*/*.jsonl"),
    _LogFolder("pi", "PI_CODING_AGENT_SESSION_DIR", ".pi/agent/sessions", "", "*.jsonl"),
    _LogFolder("OpenClaw", "OPENCLAW_STATE_DIR", ".openclaw", "agents", "*/sessions/*.jsonl"),
)


def usual_folders() -> list[tuple[str, Path]]:
    return list(dict.fromkeys((usual.producer, usual.path) for usual in _LOG_FOLDERS))


def find_logs() -> list[FoundLog]:
    """The logs in the usual folders, newest first. None is opened, and a subagent's log is not listed."""
    found = {}
    for usual in _LOG_FOLDERS:
        for path in usual.path.glob(usual.pattern):
            # An agent that is running may remove a log at any time.
            with suppress(OSError):
                if _is_session(path):
                    status = path.stat()
                    modified = datetime.fromtimestamp(status.st_mtime, UTC)
                    found[path] = FoundLog(path, usual.producer, modified, status.st_size)
    return sorted(found.values(), key=lambda log: log.modified, reverse=True)


def _is_session(path: Path) -> bool:
    if not path.is_file() or path.name.startswith("agent-"):
        return False
    # Gemini CLI leaves backups, and the JSON document that it has copied into a journal.
    if path.suffix == ".json":
        return not path.with_suffix(".jsonl").exists()
    # Codex packs old rollouts, and unpacks one again to resume it.
    if path.name.endswith(".jsonl.zst"):
        return not path.with_suffix("").exists()
    return path.suffix == ".jsonl"
