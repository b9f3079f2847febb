import pytest

from inview.ingest.files.discovery import find_logs

from logs import write


def test_each_agents_sessions_are_listed_without_subagents_copies_or_settings(made_up_home):
    listed = {
        ".gemini/tmp/repo/chats/session-a.json": "Gemini CLI",
        ".gemini/tmp/repo/chats/session-b.jsonl": "Gemini CLI",
        ".pi/agent/sessions/--repo--/one.jsonl": "pi",
        ".openclaw/agents/main/sessions/two.jsonl": "OpenClaw",
    }
    others = [
        ".gemini/tmp/repo/chats/session-b.json",
        ".gemini/tmp/repo/chats/session-b.jsonl.tmp-12",
        ".gemini/tmp/repo/chats/b/child.jsonl",
        ".gemini/tmp/repo/logs.json",
        ".openclaw/agents/main/sessions/sessions.json",
    ]
    for name in [*listed, *others]:
        write(made_up_home / name, [])
    assert {log.path.relative_to(made_up_home).as_posix(): log.producer for log in find_logs()} == listed


@pytest.mark.parametrize(
    ("variable", "name"),
    [
        ("GEMINI_CLI_HOME", ".gemini/tmp/repo/chats/session-a.jsonl"),
        ("PI_CODING_AGENT_DIR", "sessions/--repo--/one.jsonl"),
        ("PI_CODING_AGENT_SESSION_DIR", "one.jsonl"),
        ("OPENCLAW_STATE_DIR", "agents/main/sessions/one.jsonl"),
    ],
)
def test_a_moved_folder_is_followed(made_up_home, monkeypatch, variable, name):
    monkeypatch.setenv(variable, "~/moved")
    path = write(made_up_home / "moved" / name, [])
    assert [log.path for log in find_logs()] == [path]
