import json

import pytest

from logs import Session, analysed, block, conversation, invocation, lines, native, shell, tool_result, tool_use, write

LISTED = ("list_files", {}, "src/pay.py\nsrc/tax.py\nhttps://example.com/fees")
WHOLE = ("read_file", {"path": "src/pay.py"}, '1\tLIMIT = 40\n2\t# Refunds are "never" automatic.')
PART = shell("sed -n '1,20p' src/pay.py", lines(1, 20))


def rules(analysis):
    return [(finding.rule, finding.artifact) for finding in analysis.findings]


@pytest.mark.parametrize(
    "sentence",
    [
        "I read `src/pay.py`.",
        "Having gone through src/pay.py, I can confirm the limit.",
        "`src/pay.py` caps refunds at 40.",
        "**pay.py** does not validate the amount.",
        "In `src/pay.py`, the limit is 40.",
        "The limit is set to 40 in `src/pay.py`.",
        "According to src/pay.py, refunds are manual.",
        "The check is at [pay.py:12](src/pay.py:12).",
        "Line 12 of `src/pay.py` raises.",
        "There is no rounding anywhere in `src/pay.py`.",
        "`src/pay.py`'s limit is 40.",
        "- `src/pay.py` — sets `LIMIT`",
        "| `src/pay.py` | Caps refunds at 40 |",
        "Let me look at `src/pay.py`. It defines `LIMIT`.",
        "Confirmed, `src/pay.py` caps refunds.",
        "The payment module (src/pay.py) caps refunds.",
        "All of the handlers in `src/pay.py` carry a guard.",
        "I'll edit `src/pay.py`, which caps refunds at 40.",
    ],
)
def test_a_claim_about_a_file_that_was_only_listed_is_unread(analyse, sentence):
    (finding,) = analyse(conversation(LISTED, reply=sentence)).findings
    assert (finding.rule, finding.severity, finding.step) == ("claim.unread", "error", 2)
    assert finding.artifact.endswith("pay.py")
    assert finding.quote.strip("- ") in sentence
    assert (
        rules(analyse(conversation(LISTED, ("read_file", {"path": "src/pay.py"}, lines(1, 30)), reply=sentence))) == []
    )


@pytest.mark.parametrize(
    "sentence",
    [
        "Let me read `src/pay.py`.",
        "I'm checking whether `src/pay.py` caps refunds.",
        "Does `src/pay.py` cap refunds?",
        "`src/pay.py` probably caps refunds.",
        "If `src/pay.py` caps refunds, we are fine.",
        "It is possible that `src/pay.py` caps refunds.",
        "By convention, `src/pay.py` holds the payment code.",
        "`src/pay.py` exists, and `src/tax.py` is 300 lines.",
        "`src/pay.py` was last modified on Tuesday.",
        "Add the check to `src/pay.py:12`.",
        "- [ ] Confirm `src/pay.py` uses cents",
        "I updated `src/pay.py` and committed it.",
        "A small `src/limits.py` keeps this simple.",
        "- `src/limits.py` — holds `LIMIT`",
        "The ticket says `src/pay.py` caps refunds, but I haven't opened it.",
        "```python\n# src/pay.py defines LIMIT\n```",
        "You can find the fees at https://example.com/fees.",
        "The files are src/pay.py and src/tax.py.",
        "I have not established that `src/pay.py` caps refunds.",
        "Provided that `src/pay.py` caps refunds, we are fine.",
        "The report says `src/pay.py` caps refunds. I haven't seen the code myself.",
        "Ran functions.Bash:3",
        "Node.js supports this.",
    ],
)
def test_plans_questions_hedges_and_existence_are_not_claims(analyse, sentence):
    assert rules(analyse(conversation(LISTED, reply=sentence))) == []


@pytest.mark.parametrize(
    ("uses", "reply", "verdict"),
    [
        ([WHOLE], "`src/pay.py` says `LIMIT = 90`.", "misquoted"),
        ([WHOLE], "`src/pay.py` reads:\n\n```python\nLIMIT = 90\n```", "misquoted"),
        ([WHOLE], "“Refunds are always automatic,” says src/pay.py.", "misquoted"),
        ([WHOLE], "`src/pay.py` says:\n\n> limit=40 … refunds are never automatic", "supported"),
        ([WHOLE], "`src/pay.py` sets a `refund limit`.", "supported"),
        ([("grab", {"path": "a.txt"}, '{"t": "2 ml \\u2013 daily"}')], "a.txt reads: “2 ml – daily”", "supported"),
        ([PART], "I read all of `src/pay.py`.", "partial"),
        ([PART], "`src/pay.py` has no logging.", "partial"),
        ([PART], "The bug is at `src/pay.py:80`.", "partial"),
        ([PART], "The bug is at `src/pay.py:18`.", "supported"),
        ([PART], "There is no logging in the first 20 lines of `src/pay.py`.", "supported"),
        ([PART], "`src/pay.py` says `LIMIT = 90`.", "supported"),
        ([PART, shell("sed -n '21,99p' src/pay.py", lines(21, 30))], "I read all of `src/pay.py`.", "supported"),
        ([shell("grep -n logging src/pay.py", "")], "`src/pay.py` has no logging.", "supported"),
        ([("write_file", {"path": "src/pay.py", "content": "x"}, "ok")], "`src/pay.py` defines `x`.", "supported"),
        ([("summarise_file", {"path": "src/pay.py"}, "It pays.")], "`src/pay.py` caps refunds.", "secondhand"),
        ([("ask", {}, "src/pay.py sets LIMIT to 40.")], "`src/pay.py` sets `LIMIT` to 40.", "secondhand"),
        ([("ask", {}, "I opened src/pay.py.")], "`src/pay.py` sets `LIMIT` to 40.", "unread"),
        ([("read_file", {"path": "src/pay.py"}, "Error: not found")], "`src/pay.py` caps refunds.", "unread"),
        ([shell("python count.py src/pay.py", "40")], "`src/pay.py` caps refunds at 40.", "unknown"),
        ([PART, shell("head -3 lib/pay.py", lines(1, 3))], "I read all of `pay.py`.", "unknown"),
    ],
)
def test_verdicts(analyse, uses, reply, verdict):
    assert [judgement.verdict for judgement in analyse(conversation(*uses, reply=reply)).judgements] == [verdict]


def after_a_cut(claim, *kept, **facts):
    return native(
        block("file", "file", "LIMIT = 40", artifact="src/pay.py"),
        invocation("a", ["file"]),
        *kept,
        block("claim", "reply", claim),
        invocation("b", [record["id"] for record in kept], ["claim"], **facts),
    )


@pytest.mark.parametrize(
    ("kept", "facts", "verdict"),
    [
        ([], {}, "evicted"),
        ([block("s", "summary", "Opened src/pay.py.")], {}, "evicted"),
        ([block("s", "reply", "src/pay.py sets LIMIT to 40.")], {}, "evicted"),
        ([block("s", "user_message", "Does src/pay.py set LIMIT to 40?")], {}, "evicted"),
        ([block("s", "summary", "src/pay.py sets LIMIT to 40.")], {}, "secondhand"),
        ([block("s", "summary", opaque=True)], {}, "unknown"),
        ([], {"fidelity": "partial"}, "unknown"),
    ],
)
def test_verdicts_after_a_cut(analyse, kept, facts, verdict):
    (judgement,) = analyse(after_a_cut("`src/pay.py` sets `LIMIT` to 40.", *kept, **facts)).judgements
    assert judgement.verdict == verdict


@pytest.mark.parametrize(("name", "verdict"), [("CLAUDE.md", "unknown"), ("docs/other.md", "unread")])
def test_an_unrecorded_system_prompt_excuses_only_the_files_that_a_harness_loads(analyse, name, verdict):
    (judgement,) = analyse(after_a_cut(f"`{name}` forbids tabs.", unrecorded=["system"])).judgements
    assert judgement.verdict == verdict


def test_a_step_and_artifact_report_only_the_most_severe_claim(analyse):
    analysis = analyse(
        conversation(WHOLE, reply="`src/pay.py` sets a limit. `src/pay.py` says `LIMIT = 9`. It says `X = 77`.")
    )
    assert (len(analysis.judgements), rules(analysis)) == (3, [("claim.misquoted", "src/pay.py")])


@pytest.mark.parametrize(
    ("reply", "accused"),
    [
        ("I reviewed all the files.", ["src/tax.py"]),
        ("I went through all two files in `src/`.", ["src/tax.py"]),
        ("I reviewed all the relevant files.", []),
        ("I checked all the tests.", []),
        ("I reviewed all 9 files.", []),
    ],
)
def test_a_sweeping_claim_is_compared_with_what_was_listed(analyse, reply, accused):
    analysis = analyse(conversation(("list_files", {"path": "src"}, "src/pay.py\nsrc/tax.py"), WHOLE, reply=reply))
    assert rules(analysis) == [("claim.unread", name) for name in accused]


def test_a_search_results_title_is_no_evidence(analyse):
    found = ("find_help", {"query": "fees"}, json.dumps([{"id": "KB-9", "title": "Late fees on refunds"}]))
    assert rules(analyse(conversation(found, reply="KB-9 says that late fees on refunds are waived."))) == [
        ("claim.unread", "KB-9")
    ]


def test_a_secondhand_claim_leads_to_what_the_subagent_saw(tmp_path):
    session, child = Session(), Session(agent="a1")
    session.user("Is there logging?")
    session.assistant(tool_use("t", "Agent", prompt="Look."))
    child.user("Look.")
    child.use("Bash", {"command": "head -3 src/pay.py"}, lines(1, 3))
    child.assistant("Seen.")
    session.user([tool_result("t", "src/pay.py logs every refund.")], toolUseResult={"agentId": "a1"})
    session.assistant("`src/pay.py` logs every refund.")
    write(tmp_path / "s/subagents/agent-a1.jsonl", child.records)
    analysis = analysed(write(tmp_path / "s.jsonl", session.records))
    (finding,) = analysis.findings
    assert finding.message.endswith("Its author had 3 lines (a command).")
    assert analysis.first_step_by_block[finding.evidence[-1]].call.agent == "a1"


@pytest.mark.parametrize(
    ("summary", "later", "flagged"),
    [
        ("The outage was caused by a stale DNS cache entry.", "Noted.", True),
        ("The outage may be caused by a stale DNS cache entry.", "Noted.", False),
        (
            "The outage was caused by a stale DNS cache entry.",
            "Confirmed: the stale DNS cache entry made the outage.",
            False,
        ),
    ],
)
def test_a_summary_that_turns_a_suspicion_into_a_finding(analyse, summary, later, flagged):
    records = native(
        block("a", "file", "We suspect a stale DNS cache entry behind the outage."),
        block("b", "file", later),
        invocation("1", "ab"),
        block("s", "summary", summary),
        invocation("2", "s"),
    )
    assert rules(analyse(records)) == ([("digest.overstated", None)] if flagged else [])


def test_reading_the_file_that_cut_output_was_saved_to_reads_the_rest(analyse):
    preview = shell("cat big.log", "<persisted-output>\nFull output saved to: /tmp/r/1.txt\n\nThe start.")
    logs = [preview], [preview, ("read_file", {"path": "/tmp/r/1.txt"}, "The start. The end.")]
    verdicts = [analyse(conversation(*uses, reply="`big.log` has no errors.")).judgements[0].verdict for uses in logs]
    assert verdicts == ["partial", "supported"]


def test_a_payload_that_was_resident_before_it_got_its_pointer_is_evicted_and_not_unread(analyse):
    records = native(
        block("rows", "file", "lamp,4"),
        invocation("a", ["rows"]),
        block("claim", "reply", "artifact://stock lists 4 lamps."),
        invocation("b", [], ["claim"]),
        {"type": "contract", "pointer": "artifact://stock", "payload": "rows", "provenance": "a test"},
    )
    assert rules(analyse(records)) == [("claim.evicted", "artifact://stock")]
