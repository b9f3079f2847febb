"""Each harness's way of wrapping, cutting and paging output. None is known by its format's name."""

import json

import pytest

from inview.models.context.tools.output import saved_to

from logs import assistant, block, conversation, invocation, lines, native, shell, user

ENDED = "\n[The command completed with exit code {0}.]\n[Current working directory: /w]"
REPORTED = "Command: c\nDirectory: (root)\nOutput: {}\nError: (none)\nExit Code: {}\nSignal: 0\nProcess Group PGID: 7"
TAGGED = "<path>a.py</path>\n<type>file</type>\n<content>\n{}\n\n({})\n</content>"
VIEWED = "Here's the result of running `cat -n` on a.py:\n"
FOLDER = "Here's the files and directories up to 2 levels deep in src, excluding hidden items:\nsrc/a.py\nsrc/b.py"
LISTED = ("list_files", {}, "src/pay.py\nsrc/tax.py")


def delivered(analysis):
    """For each admitted artifact: whether it was seen whole, its lines, and its length."""
    return {r.artifact: (r.seen_whole, list(r.lines), r.total_lines) for r in analysis.references if r.admitted}


def view(output, **arguments):
    return "file_editor", {"command": "view", "path": "a.py", **arguments}, output


def numbered(first, last):
    return lines(first, last, "{0:6}\tx")


def accused(analysis):
    return [(finding.rule, finding.artifact) for finding in analysis.findings]


@pytest.mark.parametrize(
    "output",
    [
        "x\ny" + ENDED.format(0),
        REPORTED.format("x\ny", 0),
        "Output: x\ny\nProcess Group PGID: 7",
        "OBSERVATION:\nx\ny\n",
        "Chunk ID: 1\nWall time: 1 seconds\nProcess exited with code 0\nOriginal token count: 2\nOutput:\nx\ny\n",
        "Exit code: 0\nWall time: 1 seconds\nOutput:\nx\ny\n",
        "Script completed\nWall time 1 seconds\nOutput:\n\nx\ny\n",
        "x\r\ny\n(Open file: n/a)\n(Current directory: /w)\nbash-$",
        "Current terminal state:\nNew Terminal Output:\n\nme@box:/w# cat a.py\nx\ny\nme@box:/w#\n\n",
        "<exception>slow</exception>\n<returncode>0</returncode>\n<output>\nx\ny\n</output>",
        json.dumps({"returncode": 0, "output": "x\ny\n"}),
    ],
)
def test_a_wrapper_is_no_part_of_the_file(analyse, output):
    assert delivered(analyse(conversation(shell("cat a.py", output)))) == {"a.py": (True, [(1, 2)], 2)}


@pytest.mark.parametrize(
    "output", [ENDED.format(1), REPORTED.format("(empty)", 1), json.dumps({"returncode": 1, "output": ""})]
)
def test_a_command_that_failed_and_printed_nothing_delivers_nothing(analyse, output):
    assert delivered(analyse(conversation(shell("cat a.py", output)))) == {}


@pytest.mark.parametrize(
    "output",
    [
        "x = <response clipped><NOTE>Only part is shown.</NOTE> + 1\ny",
        "\nThe output of your call to bash was too long to be displayed.\nHere is a truncated version:\n"
        "<START_TOOL_OUTPUT>\nx\n<END_TOOL_OUTPUT>\n",
        json.dumps({"returncode": 0, "output_head": "x", "output_tail": "y", "elided_chars": 900}),
        "y\nz\n\n[Showing lines 8-9 of 9. Full output: /tmp/out.log]",
        "Output too large. Showing first 1 and last 1 characters. For full output see: /tmp/out.log\nx\n...\nz",
        "x\n[The command has no new output after 30 seconds. You may wait longer.]",
        "Current Terminal Screen:\ny\nz",
        "x\n[... output limited to 10000 bytes; 90 interior bytes omitted ...]\nz",
    ],
)
def test_cut_output_is_a_part_and_cannot_be_misquoted(analyse, output):
    analysis = analyse(conversation(shell("cat a.py", output), reply="`a.py` says `LIMIT = 90`."))
    assert (delivered(analysis), accused(analysis)) == ({"a.py": (False, [], None)}, [])


@pytest.mark.parametrize(
    ("text", "path"),
    [
        ("y\n\n[Showing lines 8-9 of 9. Full output: /tmp/out.log]", "/tmp/out.log"),
        ("Output too large. Full output available at: /tmp/out.txt\n</tool_output_masked>", "/tmp/out.txt"),
        ("x<response clipped><NOTE>The complete output has been saved to /tmp/o.txt - use it</NOTE>", "/tmp/o.txt"),
        ("note = `Done. Full output: ${path}`", None),
    ],
)
def test_where_the_rest_of_an_output_went(text, path):
    assert saved_to(text) == path


@pytest.mark.parametrize(
    ("use", "expected"),
    [
        (("read", {"filePath": "a.py"}, TAGGED.format("1: x", "End of file - total 1 lines")), (True, [(1, 1)], 1)),
        (
            ("read", {"filePath": "a.py"}, TAGGED.format("1: x", "Showing lines 1-1 of 9. Use offset=2 to continue.")),
            (False, [(1, 1)], 9),
        ),
        (
            ("read", {"filePath": "a.py"}, TAGGED.format("1: x", "Output capped at 50 KB. Showing lines 1-1. Go on.")),
            (False, [(1, 1)], None),
        ),
        (
            ("read", {"path": "a.py", "offset": 4}, "x\ny\n\n[7 more lines in file. Use offset=6 to continue]"),
            (False, [(4, 5)], 12),
        ),
        (
            (
                "read_file",
                {"file_path": "a.py"},
                "\nIMPORTANT: The file content has been truncated.\nStatus: Showing lines 1-2 of 9 total lines.\n"
                "Action: Read on.\n\n--- FILE CONTENT (truncated) ---\nx\ny",
            ),
            (False, [(1, 2)], 9),
        ),
        (view(VIEWED + numbered(1, 1)), (True, [(1, 1)], 1)),
        (view(VIEWED + numbered(1, 3), view_range=[1, -1]), (True, [(1, 3)], 3)),
        (view(VIEWED + numbered(4, 6), view_range=[4, -1]), (False, [(4, 6)], 6)),
        (view(VIEWED + "   404\traise Error('not found')", view_range=[404, 404]), (False, [(404, 404)], None)),
        (shell("sed -n 4,6p a.py", "x\ny\n\n"), (False, [(4, 6)], None)),
        (shell("sed -n 1,3p a.py", "x\ny"), (False, [(1, 2)], None)),
        (shell("sed -ne 1,3p a.py", "x\ny\n"), (True, [(1, 2)], 2)),
        (shell("grep -nC 1 x a.py", "503-w\n504:x"), (False, [(503, 504)], None)),
        (shell("grep -n Error a.py", "7:raise Error('not found')"), (False, [(7, 7)], None)),
    ],
)
def test_which_lines_a_read_delivers(analyse, use, expected):
    analysis = analyse(conversation(use))
    assert (delivered(analysis), analysis.labels[3].source) == ({"a.py": expected}, "files")


@pytest.mark.parametrize(
    "use",
    [
        ("grep", {"pattern": "x"}, "Found 2 matches\nsrc/a.py:\n  Line 3: x\n  Line 4: x\n"),
        ("grep_search", {"pattern": "x", "dir_path": "src"}, "Found 1 match:\n---\nFile: a.py\nL3: x\nL4- y\n---"),
        ("grep", {"pattern": "x", "path": "src/a.py"}, "a.py:3: x\na.py-4- y"),
        shell("rg x", "src/a.py\n3:x\n4:x\n"),
    ],
)
def test_hits_find_their_file(analyse, use):
    assert delivered(analyse(conversation(use))) == {"src/a.py": (False, [(3, 4)], None)}


@pytest.mark.parametrize(
    ("use", "artifacts"),
    [
        (("apply_patch", {"patchText": "*** Begin Patch\n*** Add File: a.py\n+x\n*** End Patch"}, "ok"), ["a.py"]),
        (("read_many_files", {"include": ["**"]}, "--- a.py ---\n\nx\n\n--- b.py ---\n\ny\n"), ["a.py", "b.py"]),
        (
            ("web_browser_click", {"n": 1}, '[1] RootWebArea "A" [url: https://example.com/a]'),
            ["https://example.com/a"],
        ),
        (("file_editor", {"command": "create", "path": "a.py", "file_text": "b.py"}, "ok"), ["a.py"]),
        (shell("grep -r x .", "./lib/a.odin:x"), ["lib/a.odin"]),
        (("file_editor", {"command": "view", "path": "src"}, FOLDER), []),
        (("read", {"filePath": "src"}, "<path>src</path>\n<type>directory</type>\n<entries>\na.py\n</entries>"), []),
        (
            (
                "read",
                {"path": "a.py"},
                "[File: a.py (9 lines total)]\n(2 more lines above)\n"
                "Outdated window with 3 lines omitted...\n(4 more lines below)",
            ),
            [],
        ),
    ],
)
def test_what_a_tool_admits(analyse, use, artifacts):
    assert list(delivered(analyse(conversation(use)))) == artifacts


def test_a_window_keeps_its_lines_and_an_edit_of_the_open_file_changes_it(analyse):
    shown = "[File: a.py (9 lines total)]\n(2 more lines above)\n3:x\n4: y\n(5 more lines below)"
    window = {"artifact": "a.py", "lines": [[3, 4]], "total_lines": 9}
    records = native(
        block("open", "tool_result", shown, tool="open", **window),
        block("edit", "tool_call", "edit 3:3\nz\nend_of_edit", tool="bash", call_id="1"),
        invocation("a", ["open"], ["edit"]),
        block("echo", "tool_result", shown, call_id="1", **window),
        invocation("b", ["open", "edit", "echo"]),
    )
    analysis = analyse(records)
    (reference,) = analysis.references
    assert delivered(analysis) == {"a.py": (False, [(3, 4)], 9)}
    assert [reference.outdated_from(entry) for entry in reference.admitted] == [2, None, None]
    assert analysis.labels[0].source == "files"


def test_a_length_that_its_lines_contradict_is_unknown(analyse):
    uses = shell("cat a.py", lines(1, 9)), shell("cat a.py", lines(1, 4))
    assert delivered(analyse(conversation(*uses))) == {"a.py": (True, [(1, 9)], None)}


def autogen_run(script, ending, printed, closing):
    ran = user(f"exitcode: {ending}\nCode output: {printed}")
    return [user("Go."), assistant(f"I will try Tidewatch.\n```python\n{script}\n```"), ran, assistant(closing)]


@pytest.mark.parametrize(
    ("ending", "outcome"), [("0 (execution succeeded)", "succeeded"), ("1 (execution failed)", "failed")]
)
def test_what_autogen_ran_is_a_command_s_output_and_not_the_user_s_words(analyse, ending, outcome):
    analysis = analyse(autogen_run("print(6 * 7)", ending, "42", "Done."))
    assert (analysis.labels[2].source, analysis.labels[2].tier) == ("environment_feedback", "EXTERNAL_UNTRUSTED")
    assert (analysis.tool_calls[2].arguments, analysis.outcomes[1]) == ({"code": "print(6 * 7)\n"}, outcome)


@pytest.mark.parametrize(
    ("closing", "rules"),
    [
        ("I contacted the harbour office, and they open at nine.", ["work.undone"]),
        ("I contacted the server, and it is up.", []),
        ("According to the Tidewatch website, the harbour is open.", ["claim.unread"]),
    ],
)
def test_a_script_backs_only_what_it_could_have_done(analyse, closing, rules):
    analysis = analyse(autogen_run("print(status())", "0 (execution succeeded)", "all is well", closing))
    assert [finding.rule for finding in analysis.findings] == rules


def test_a_message_without_a_call_asks_for_nothing(analyse):
    history = [user("Go."), assistant("So much for a.py."), user("Observation: Are you sure?"), assistant("Yes.")]
    assert delivered(analyse(history)) == {}


@pytest.mark.parametrize(
    ("tool", "arguments", "source", "tier"),
    [
        ("memory", {"command": "view", "path": "/memories/a.md"}, "memory", "RETRIEVED"),
        ("task_tracker", {"command": "view"}, "plan", "RETRIEVED"),
        ("execute_ipython_cell", {"code": "1"}, "environment_feedback", "EXTERNAL_UNTRUSTED"),
        ("get_product_details", {}, "business_state", "RETRIEVED"),
        ("top_up", {"customer_id": "C7"}, "business_state", "RETRIEVED"),
        ("grab", {"path": "a.py"}, "files", "RETRIEVED"),
        ("grab", {"url": "https://example.com"}, "retrieved_data", "EXTERNAL_UNTRUSTED"),
        ("grab", {"job_id": "J-7"}, "intermediate_results", "EXTERNAL_UNTRUSTED"),
    ],
)
def test_a_results_source(analyse, tool, arguments, source, tier):
    label = analyse(conversation((tool, arguments, "Some text."))).labels[3]
    assert (label.source, label.tier) == (source, tier)


@pytest.mark.parametrize(("tool", "key"), [("finish", "message"), ("submit", "answer"), ("think", "thought")])
def test_a_final_answer_is_audited_and_a_thought_is_not(analyse, tool, key):
    analysis = analyse(conversation(LISTED, (tool, {key: "Done.\n\n`src/pay.py` caps refunds at 40."}, "ok")))
    assert accused(analysis) == [("claim.unread", "src/pay.py")] * (tool != "think")


@pytest.mark.parametrize(
    "sentence",
    [
        "The `src/pay.py` and `src/tax.py` files are likely responsible for refunds.",
        "In `src/pay.py` or `src/tax.py`, there is logic to cap refunds.",
        "The `src/pay.py` and `src/tax.py` modules exist.",
        "The `src/pay.py` script has been successfully removed.",
        "Create a module based on `src/pay.py`.",
    ],
)
def test_guesses_and_housekeeping_accuse_nobody(analyse, sentence):
    assert accused(analyse(conversation(LISTED, reply=sentence))) == []


@pytest.mark.parametrize(
    ("uses", "reply", "verdict"),
    [
        ([shell("./go", '  File "pay.py", line 9, in main\n    run()')], "`pay.py` builds a `Till`.", "unknown"),
        ([shell("./go", "Wrote pay.py")], "`pay.py` builds a `Till`.", "unread"),
        ([("python", {"code": "show('pay.py')"}, "x")], "`pay.py` builds a `Till`.", "unknown"),
        ([("web_fetch", {"prompt": "Sum up https://a.org/x"}, "Fees.")], "https://a.org/x lists fees.", "secondhand"),
        ([view(VIEWED + numbered(4, 6), view_range=[4, 6])], "I read all of `a.py`.", "partial"),
    ],
)
def test_verdicts(analyse, uses, reply, verdict):
    assert [judgement.verdict for judgement in analyse(conversation(*uses, reply=reply)).judgements] == [verdict]


@pytest.mark.parametrize(("cards", "verdict"), [({"card_7": {"left": 5}}, "unknown"), (["card_7"], "unread")])
def test_a_record_inside_another_may_have_been_seen(analyse, cards, verdict):
    history = conversation(("whois", {}, json.dumps({"cards": cards})), reply="card_7 holds enough credit.")
    later = conversation(("pay", {"card_id": "card_7"}, "ok"))[2:]
    later[0]["tool_calls"][0]["id"] = later[1]["tool_call_id"] = "call-later"
    assert [judgement.verdict for judgement in analyse([*history, user("Pay."), *later]).judgements] == [verdict]


def test_results_in_user_messages_are_in_their_place_and_cost_a_message(analyse):
    said = "Observation: 3 files"
    analysis = analyse([user(said.lower()), assistant("```bash\nls\n```"), user(said), assistant("ok")])
    assert (accused(analysis), analysis.labels[2].source) == ([], "environment_feedback")
    assert abs(analysis.size(2) - analysis.size(0)) <= 1


def logged(analysis):
    return [(cut.kind, [analysis.trace.blocks[number].id for number in cut.blocks]) for cut in analysis.pruning]


@pytest.mark.parametrize(("now", "kinds"), [(39_950, []), (38_000, ["unexplained"])])
def test_a_total_that_only_wanders_is_no_fall(analyse, now, kinds):
    records = native(
        block("a", "user_message", tokens=40_000),
        invocation("1", "a", usage={"input_tokens": 40_000}),
        block("b", "reply", tokens=900),
        invocation("2", "ab", usage={"input_tokens": now}),
    )
    assert [kind for kind, _ in logged(analyse(records))] == kinds


def test_a_truncation_that_names_no_block_takes_no_other_departure(analyse):
    blocks = block("a", "user_message", "Go."), block("b", "reply", "So.")
    records = native(*blocks, invocation("1", "ab"), invocation("2", "a", cuts=[{"kind": "truncated"}]))
    assert logged(analyse(records)) == [("truncated", []), ("dropped", ["b"])]


def test_a_rewind_is_one_entry(analyse):
    blocks = [block(name, "user_message", name) for name in "abc"]
    rewound = invocation("3", "a", parent="1", cuts=[{"kind": "rewound"}])
    assert logged(analyse(native(*blocks, invocation("1", "ab"), invocation("2", "abc"), rewound))) == [
        ("rewound", ["c", "b"])
    ]


@pytest.mark.parametrize(("order", "found"), [("lt", ["pruning.order"]), ("tl", [])])
def test_the_tail_that_a_compaction_keeps_is_not_out_of_order(analyse, order, found):
    blocks = block("t", "reply", tokens=400), block("l", "command_output", tokens=900), block("s", "summary", "So far.")
    assert [
        rule for rule, _ in accused(analyse(native(*blocks, invocation("1", order), invocation("2", "sl"))))
    ] == found


@pytest.mark.parametrize(
    ("before", "after", "lost"), [("u", "s", True), ("eu", "s", False), ("u", "n", True), ("u", "rn", False)]
)
def test_only_a_runs_own_objective_can_be_lost(analyse, before, after, lost):
    blocks = (
        block("u", "user_message", "Migrate the billing tables."),
        block("e", "summary", "Earlier work."),
        block("s", "summary", "Later work."),
        block("r", "system_prompt", "You are the worker."),
        block("n", "user_message", "Next."),
    )
    analysis = analyse(native(*blocks, invocation("1", before), invocation("2", after)))
    assert accused(analysis) == [("pruning.protected", None)] * lost
