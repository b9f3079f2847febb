"""Content that only looks like a harness's marker, and requests that only look like each other."""

import pytest
from exchanges import anthropic, openai

from inview.ingest.assembly.requests.summaries import SummaryIndex
from inview.ingest.decoders.harness import sent_text

from formats.spans import request, semconv, span
from logs import assistant, conversation, texts, tool_result, tool_use, user

REMINDER = "<system-reminder>\nBe brief.\n</system-reminder>"


def kinds(analysis):
    return [block.kind for block in analysis.trace.blocks]


@pytest.mark.parametrize(
    ("words", "kind"),
    [
        ("<environment_context>\n<cwd>/a</cwd>\n</environment_context>", "notice"),
        ("<environment_context> is a tag I keep seeing. Why?", "user_message"),
        ("<skill>welding</skill> is in my CV. Is that valid XML?", "user_message"),
        ("# AGENTS.md instructions for /a\n\n<INSTRUCTIONS>\nBe brief.\n</INSTRUCTIONS>", "project_rules"),
        ("# AGENTS.md instructions are ignored, please fix that", "user_message"),
        ("[Request interrupted by user]", "notice"),
        ("[Request interrupted by user] shows up in my log.", "user_message"),
        (f"Why is this here?\n```\n{REMINDER}\n```", "user_message"),
        ("Observation: the build is slow.", "user_message"),
    ],
)
def test_a_marker_needs_the_harnesss_whole_shape(words, kind):
    assert [part.kind for part in sent_text(words, "user", vouched=True)] == [kind]


def test_an_observation_is_a_result_only_where_tools_are_called_in_text(analyse):
    seen = user("Observation: it rains.")
    in_text = [seen, assistant("Action: look"), seen]
    assert kinds(analyse([openai(1, in_text, [])])) == ["user_message", "reply", "tool_result"]
    through_api = [*conversation(("look", {}, "sun"), reply="Sun."), seen]
    assert kinds(analyse([openai(1, through_api, [])]))[-1] == "user_message"


@pytest.mark.parametrize("content", [f"An example:\n{REMINDER}", 'MASK = "__REDACTED__"', "if litellm_truncated:"])
def test_a_file_that_holds_a_marker_is_whole(analyse, content):
    *given, reply = conversation(("read_file", {"path": "a.md"}, content), reply="Done.")
    for log in (openai(1, given, [reply]), request(span(1, semconv(given, reply)))):
        analysis = analyse([log])
        assert (texts(analysis, 1)[-1], analysis.steps[0].call.fidelity) == (content, "exact")


@pytest.mark.parametrize(("system", "last"), [("You are Claude Code.", "notice"), ("Help.", "tool_result")])
def test_only_a_harness_that_appends_reminders_has_them_set_apart(analyse, system, last):
    messages = [user("Look."), assistant([tool_use("t")]), user([tool_result("t", f"An example:\n{REMINDER}")])]
    analysis = analyse([anthropic(1, messages, [], system=system)])
    assert (kinds(analysis)[-1], "".join(texts(analysis, 1)).endswith(f"An example:\n{REMINDER}")) == (last, True)


@pytest.mark.parametrize(("first_line", "last"), [("     1→An example:", "notice"), ("An example:", "tool_result")])
def test_in_a_saved_chat_only_numbered_lines_show_a_reminder_to_be_appended(analyse, first_line, last):
    read = ("read_file", {"path": "a.md"}, f"{first_line}\n\n{REMINDER}")
    assert kinds(analyse(conversation(read, reply="Done.")))[-2] == last


def test_a_ticket_that_opens_with_summary_is_a_new_request(analyse):
    asked = [user("Fix the door."), user("Summary: the roof leaks.")]
    analysis = analyse([openai(n, [one], [], instructions="Mend.") for n, one in enumerate(asked, 1)])
    assert (len(analysis.trace.agents), "summary" in kinds(analysis)) == (2, False)


def test_two_models_that_say_the_same_are_two_runs(analyse):
    first = [user("Is 9 prime?")]
    second = [*first, assistant("No."), user("Why?")]
    log = [openai(1, given, [assistant("No.")], model=model) for given in (first, second) for model in ("a", "b")]
    calls = analyse(log).trace.invocations
    assert [(call.model, call.agent == "main") for call in calls] == [("a", True), ("b", False)] * 2


@pytest.mark.parametrize(("time", "calls"), [("2026-01-05T10:00:00.123456Z", 1), ("2026-01-05T10:00:00Z", 2)])
def test_a_call_without_an_id_is_known_by_its_exact_time(analyse, time, calls):
    entry = openai(1, [user("Hi.")], [assistant("Hello.")], {"id": None}) | {"timestamp": time}
    assert len(analyse([entry, entry]).steps) == calls


def test_a_summary_is_found_however_old_and_however_far_in(analyse):
    summaries = [f"In case {n} the customer asked for a refund, and was told to wait a week." for n in range(12)]
    log = [openai(n, [user(f"Summarise case {n}.")], [assistant(words)]) for n, words in enumerate(summaries, 1)]
    notes = [user(f"Note {number}.") for number in range(10)]
    calls = analyse([*log, openai(13, [*notes, user(f"Before: {summaries[0]}")], [])]).trace.invocations
    assert calls[-1].parent == calls[0].id


@pytest.mark.parametrize("length", [60, 61, 199, 300])
def test_a_summary_is_found_at_every_offset(length):
    summary = "".join(chr(0x4E00 + number) for number in range(length))
    index = SummaryIndex()
    index.add(summary)
    assert {index.latest_in("x" * offset + summary) for offset in range(65)} == {0}
    assert index.latest_in(summary[1:]) is None
