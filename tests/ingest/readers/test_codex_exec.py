from inview.ingest import load

from logs import analysed, texts, write

START = [{"type": "thread.started", "thread_id": "t"}, {"type": "turn.started"}]


def event(stage, number, kind, **item):
    return {"type": f"item.{stage}", "item": {"id": f"item_{number}", "type": kind, **item}}


def command(stage, number, output=""):
    return event(stage, number, "command_execution", command=f"echo {number}", aggregated_output=output)


def said(number, text):
    return event("completed", number, "agent_message", text=text)


def done(tokens):
    return {"type": "turn.completed", "usage": {"input_tokens": tokens, "cached_input_tokens": 0, "output_tokens": 5}}


def test_tools_that_run_together_are_one_call_and_every_call_is_partial(analyse):
    together = [
        command("started", 0),
        command("started", 1),
        command("completed", 0, "a"),
        command("completed", 1, "b"),
    ]
    analysis = analyse([*START, *together, command("completed", 2, "c"), said(3, "I read x.py."), done(900)])
    assert [texts(analysis, step)[-1:] for step in (1, 2, 3)] == [[], ["b"], ["c"]]
    assert ({step.call.fidelity for step in analysis.steps}, analysis.findings) == ({"partial"}, [])


def test_the_running_total_is_billed_once_and_is_no_calls_input(tmp_path):
    (trace,) = load(write(tmp_path / "log", [*START, said(0, "One."), done(900), *START, said(0, "Two."), done(2000)]))
    usages = [(call.usage.input_tokens, call.usage.passes[0].input_tokens) for call in trace.invocations]
    assert (usages, trace.warnings) == ([(None, 900), (None, 1100)], ())


def test_a_failed_turn_is_one_failed_call_and_a_retry_is_none(analyse):
    retry = {"type": "error", "message": "Reconnecting... 1/5"}
    failure = {"message": "The input exceeds the context window."}
    ending = [{"type": "error", **failure}, {"type": "turn.failed", "error": failure}]
    analysis = analyse([*START, retry, command("completed", 0, "a"), *ending])
    assert [step.call.error for step in analysis.steps] == [None, failure["message"]]
    assert (analysis.trace.outcome, [finding.rule for finding in analysis.findings]) == ("failed", ["budget.refused"])


def test_each_kind_of_tool_is_a_call_with_a_result(tmp_path):
    plan = {"items": [{"text": "Look.", "completed": False}]}
    items = [
        event("started", 0, "todo_list", **plan),
        event("completed", 1, "file_change", changes=[{"path": "a.py", "kind": "add"}], status="failed"),
        event(
            "completed", 2, "mcp_tool_call", server="s", tool="t", result={"content": [{"type": "text", "text": "7"}]}
        ),
        event("started", 3, "web_search", query=""),
        event("completed", 3, "web_search", query="lamps"),
        event("completed", 0, "todo_list", **plan),
    ]
    (trace,) = load(write(tmp_path / "log", [*START, *items, said(4, "Done."), done(900)]))
    tools = [block.tool for block in trace.blocks if block.kind == "tool_call"]
    results = [(block.text, block.failed, block.opaque) for block in trace.blocks if block.kind == "tool_result"]
    assert tools == ["update_plan", "apply_patch", "mcp__s__t", "web_search"]
    assert results == [("", False, False), ("", True, False), ("7", False, False), ("", False, True)]


def test_what_cannot_be_used_is_counted(tmp_path):
    odd = event("completed", 1, "hologram", text="Hello.")
    analysis = analysed(write(tmp_path / "log", [*START, said(0, "One."), said(0, "One."), odd]))
    assert [warning.partition(",")[0] for warning in analysis.trace.warnings] == [
        "1 repeated record counted once",
        "1 item of unknown type 'hologram'",
        "1 stream cut off before its turn ended",
    ]
