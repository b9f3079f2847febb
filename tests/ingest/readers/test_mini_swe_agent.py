import pytest

from inview.models.context.search import seen

from formats.mini_swe_agent import MESSAGES, output, reply, response, run
from logs import label_of, texts

DONE = reply("Done.", 200)
CAT = {"id": "c1", "type": "function", "function": {"name": "bash", "arguments": '{"command": "cat notes.md"}'}}


def admitted(analysis):
    return [reference.artifact for reference in analysis.references if reference.state == "admitted"]


def test_a_run_has_its_task_outcome_and_usage(analyse):
    analysis = analyse([run(*MESSAGES)])
    trace, call = analysis.trace, analysis.steps[1].call
    assert (trace.task, trace.outcome, trace.project) == ("notes-1", "Submitted", "/repo")
    assert (call.id, call.usage.input_tokens, call.usage.cache_read_tokens, call.unrecorded) == ("r130", 130, 64, ())


def test_a_result_in_any_template_is_not_the_users(analyse):
    analysis = analyse([run(MESSAGES[0], {"role": "user", "content": "exit 0: buy milk"}, DONE)])
    assert label_of(analysis, "buy milk") == ("files", "RETRIEVED")


@pytest.mark.parametrize(
    ("message", "source"),
    [
        ({"content": "Please always provide EXACTLY ONE action, found 2."}, "environment_feedback"),
        ({"content": "That was not a command. I found 2."}, "environment_feedback"),
        ({"content": "Command not executed. The user said: I found 2."}, "user_input"),
        ({"content": "Stop, I found 2.", "extra": {"interrupt_type": "UserRejection"}}, "user_input"),
    ],
)
def test_a_command_that_did_not_run_delivers_nothing(analyse, message, source):
    config = {"agent": {"format_error_template": "That was not a command. I found {{actions|length}}."}}
    analysis = analyse([run(MESSAGES[0], {"role": "user", **message}, DONE, config=config)])
    assert (label_of(analysis, "found 2")[0], admitted(analysis)) == (source, [])


def test_a_command_in_other_markup_is_taken_from_the_log_and_costs_nothing_more(analyse):
    def read(extra):
        return analyse([run(reply("<cmd>cat notes.md</cmd>", 100, extra), output("buy milk"), DONE)])

    analysis = read({"actions": [{"command": "cat notes.md"}]})
    assert label_of(analysis, "buy milk") == ("files", "RETRIEVED")
    assert analysis.steps[1].estimated_tokens == read({}).steps[1].estimated_tokens


def test_only_the_clipped_output_was_seen_and_the_exit_is_never_sent(analyse):
    clipped = "<output_head>first</output_head>\n<elided_chars>\n8 characters elided\n</elided_chars>"
    result = {"role": "tool", "tool_call_id": "c1", "content": clipped, "extra": {"raw_output": "first, middle"}}
    analysis = analyse([run(reply(None, 100, tool_calls=[CAT]), result, DONE, {"role": "exit", "content": "a patch"})])
    found = seen(analysis, "middle")
    assert (len(found.matches), [sighting.resident for sighting in found.sightings]) == (1, [False, False])
    assert (analysis.trace.warnings, seen(analysis, "a patch").matches) == ((), [])
    assert analysis.steps[0].call.unrecorded == ("tools",)


@pytest.mark.parametrize(
    ("kept", "tokens"),
    [({"response": response({"content": "Um."}, 100)}, 100), ({"model_response": "Um."}, None), ({}, None)],
)
def test_a_badly_formed_reply_is_a_call_that_is_not_sent_back(analyse, kept, tokens):
    error = {"role": "user", "content": "Use the tool.", "extra": {"interrupt_type": "FormatError", **kept}}
    analysis = analyse([run(error, DONE)])
    assert [step.reported_tokens for step in analysis.steps] == [tokens, 200]
    assert texts(analysis, 2) == [*texts(analysis, 1), "Use the tool."]
    assert len(seen(analysis, "Um.").matches) == len(kept)


def test_the_responses_api_is_read(analyse):
    def whole(tokens, item):
        return {"id": f"resp{tokens}", "object": "response", "output": [item], "usage": {"input_tokens": tokens}}

    asked = whole(100, {"type": "function_call", "call_id": "c1", **CAT["function"]})
    result = {"type": "function_call_output", "call_id": "c1", "output": "buy milk"}
    said = whole(130, {"type": "message", "role": "assistant", "content": [{"type": "output_text", "text": "Milk."}]})
    analysis = analyse([run(asked, result, said)])
    assert ([step.reported_tokens for step in analysis.steps], admitted(analysis)) == ([100, 130], ["notes.md"])


@pytest.mark.parametrize(
    ("status", "counted", "errors"),
    [
        ("ContextWindowExceededError", 2, [None, "ContextWindowExceededError: too long"]),
        ("CalledProcessError", 1, [None]),
        ("LimitsExceeded", 2, [None]),
    ],
)
def test_the_request_that_ended_a_run_is_a_failed_call(analyse, status, counted, errors):
    log = run(*MESSAGES[:2], exit_status=status, submission="too long", model_stats={"api_calls": counted})
    assert [step.call.error for step in analyse([log]).steps] == errors
