from base64 import b64encode

import pytest

from inview.ingest import load

from logs import cuts_of, label_of, text, texts, write

TOKENS = {"input": 900, "output": 20, "reasoning": 5, "cache": {"read": 100, "write": 0}}


def export(*messages, **info):
    timed = [{"id": f"msg_{n}", "time": {"created": 1767607200000 + n}, **one} for n, one in enumerate(messages)]
    return {"info": {"id": "ses_1", "location": {"directory": "/repo"}, **info}, "messages": timed}


def user(words, **fields):
    return {"type": "user", "text": words, **fields}


def assistant(*content, **fields):
    model = {"id": "gpt-5.4", "providerID": "openai"}
    return {"type": "assistant", "model": model, "content": list(content), "tokens": TOKENS, **fields}


def tool(name, arguments, output, **state):
    done = {"status": "completed", "input": arguments, "content": [text(output)]}
    return {"type": "tool", "id": "c", "name": name, "state": done | state}


def test_a_result_reaches_the_next_call(analyse):
    read = tool("read", {"path": "/repo/a.py"}, "1: x = 1")
    analysis = analyse([export(user("Go."), assistant(read), assistant(text("ok")), {"type": "idle"})])
    assert (texts(analysis, 1), texts(analysis, 2)) == (["Go."], ["Go.", '{"path":"/repo/a.py"}', "1: x = 1"])
    assert [(one.artifact, one.state) for one in analysis.references] == [("a.py", "admitted")]
    usage = analysis.steps[0].call.usage
    assert (usage.input_tokens, usage.output_tokens, analysis.trace.warnings) == (1000, 25, ())


@pytest.mark.parametrize(
    ("message", "source"),
    [
        ({"type": "synthetic", "text": "MARK"}, "environment_feedback"),
        ({"type": "system", "text": "MARK"}, "system_instructions"),
        ({"type": "skill", "text": "MARK"}, "system_instructions"),
        ({"type": "shell", "command": "ls", "output": {"output": "MARK"}}, "environment_feedback"),
        (user("See.", files=[{"mime": "text/plain", "name": "a.py", "data": b64encode(b"MARK").decode()}]), "files"),
    ],
)
def test_what_the_harness_sends_has_its_own_source(analyse, message, source):
    analysis = analyse([export(message, assistant(text("ok")))])
    assert ("MARK" in texts(analysis, 1)[-1], label_of(analysis, "MARK")[0]) == (True, source)


def test_a_compaction_is_billed_and_restarts_the_history(analyse):
    compaction = {"type": "compaction", "status": "completed", "summary": "In short.", "tokens": TOKENS}
    compaction["metadata"] = {"recent": "[User]: Two?"}
    analysis = analyse([export(user("One?"), assistant(text("One.")), compaction, assistant(text("ok")))])
    assert (analysis.steps[1].call.model, analysis.steps[1].reported_tokens) == ("gpt-5.4", 1000)
    assert (texts(analysis, 3), cuts_of(analysis)) == (["In short.", "[User]: Two?"], [(3, "compacted", "declared")])


def test_failures_cut_nothing_but_their_reasoning(analyse):
    error = {"type": "provider", "message": "Overloaded"}
    failed = assistant({"type": "reasoning", "text": "Hm."}, text("So"), error=error)
    compaction = {"type": "compaction", "status": "failed", "error": error}
    analysis = analyse([export(user("Go."), failed, compaction, assistant(text("ok")))])
    assert [step.call.error for step in analysis.steps] == ["Overloaded", "Overloaded", None]
    assert texts(analysis, 3) == ["Go.", "So"]


def test_a_subagents_export_joins_its_parent(tmp_path):
    write(tmp_path / "logs/a.json", [export(assistant(tool("subagent", {}, "ok", metadata={"sessionID": "ses_2"})))])
    write(tmp_path / "logs/b.json", [export(user("Look."), assistant(text("ok")), id="ses_2", parentID="ses_1")])
    (trace,) = load(tmp_path / "logs")
    assert ([agent.id for agent in trace.agents], trace.warnings) == (["main", "ses_2"], ())
