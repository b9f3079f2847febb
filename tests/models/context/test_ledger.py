import json

import pytest

from inview.models.context.text.names import NameIndex, canonical, fits, mentions

from logs import assistant, block, chat_call, chat_log, conversation, invocation, lines, native, shell, user

DIFF = "diff --git a/a.py b/a.py\n--- a/a.py\n+++ b/a.py\n@@ -4,2 +4,3 @@\n x\n+y\n z"


def observed(analysis):
    """For each admitted artifact: whole, or its lines."""
    return {
        r.artifact: "whole" if r.seen_whole else list(r.lines) for r in analysis.references if r.state == "admitted"
    }


@pytest.mark.parametrize(
    ("command", "output", "delivered"),
    [
        ("cat a.py", "x", {"a.py": "whole"}),
        ("cd src && cat a.py ../b.py", "x", {"src/a.py": "whole", "b.py": "whole"}),
        ("(cd src; ls); cat a.py", "x", {"a.py": "whole"}),
        ("D=src; for f in a b; do cat $D/$f.py; done", "x", {"src/a.py": "whole", "src/b.py": "whole"}),
        ("bash -lc 'sed -n 3,5p a.py'", lines(3, 5), {"a.py": [(3, 5)]}),
        ("sed -n '1,200p' a.py", lines(1, 7), {"a.py": "whole"}),
        ("sed -n '1,2p;8,9p' a.py", lines(1, 4), {"a.py": [(1, 2), (8, 9)]}),
        ("nl -ba a.py | sed -n '10,30p' | head -3", lines(10, 12), {"a.py": [(10, 12)]}),
        ("head -n 5 a.py", lines(1, 5), {"a.py": [(1, 5)]}),
        ("head -c 9 a.py", "123456789", {"a.py": []}),
        ("tail -5 a.py", lines(1, 5), {"a.py": []}),
        ("tail -50 a.py", lines(1, 5), {"a.py": "whole"}),
        ("tail -n +4 a.py", lines(4, 6), {"a.py": [(4, 6)]}),
        ("cat a.py | grep x", "x", {"a.py": []}),
        ("rg -n -C1 x src", "src/a.py-3-w\nsrc/a.py:4:x\nsrc/b.py:9:x", {"src/a.py": [(3, 4)], "src/b.py": [(9, 9)]}),
        ("grep -n x a.py", "7:x", {"a.py": [(7, 7)]}),
        ("grep -n x rules.pro", "7:x", {"rules.pro": [(7, 7)]}),
        ("head -2 a.py b.py", "==> a.py <==\nx\n\n==> b.py <==\nx\ny", {"a.py": "whole", "b.py": [(1, 2)]}),
        ("git show HEAD~1:src/a.py", "x", {"src/a.py": "whole"}),
        ("git diff", DIFF, {"a.py": [(4, 6)]}),
        ("cat > new.py <<'EOF'\nx = 1\nEOF", "", {"new.py": "whole"}),
        ("cat a.py", "x\n... [900 characters truncated] ...\ny", {"a.py": []}),
        ("cat a.py b.py", "x\ncat: b.py: No such file or directory", {"a.py": "whole"}),
        pytest.param(
            "cat > n.md <<E\n" + "| a |\n" * 900 + "E\ncat a.py", "x", {"n.md": "whole", "a.py": "whole"}, id="table"
        ),
        ("cat a.py > b.py", "", {}),
        ("cat a.py | wc -l", "7", {}),
        ("rg -l x", "a.py", {}),
        ("grep -n x a.py", "", {}),
        ("git diff --stat", " a.py | 2 +-", {}),
        ("python a.py", "a.py:3: warning", {}),
    ],
)
def test_what_a_shell_command_delivers(analyse, command, output, delivered):
    assert observed(analyse(conversation(shell(command, output)))) == delivered


@pytest.mark.parametrize(
    ("output", "state", "whole"),
    [
        ("The text.", "admitted", True),
        ("if truncated:\n    raise Error('not found')\nx = 1\ny = 2", "admitted", True),
        (json.dumps({"text": "All of it", "truncated": False}), "admitted", True),
        (json.dumps({"elided": True}), "returned", False),
        ("The start…[rest truncated]", "admitted", False),
        (json.dumps({"text": "The start", "has_more": True}), "admitted", False),
        ("a\nb\n(Showing lines 1-2 of 9)", "admitted", False),
        ("Summary: it is about boats.", "returned", False),
        ("[output dropped to save space]", "returned", False),
        ("File unchanged since the last read.", "returned", False),
        ("Error: no such document", "attempted", False),
        ("Request failed: 403 Forbidden", "attempted", False),
        (json.dumps({"ok": False, "error": "locked"}), "attempted", False),
    ],
)
def test_an_unfamiliar_tool_that_is_given_an_id_is_a_read(analyse, output, state, whole):
    (reference,) = analyse(conversation(("grab", {"doc_id": "DOC-7"}, output))).references
    assert (reference.artifact, reference.state, reference.seen_whole) == ("DOC-7", state, whole)


def test_pages_add_up(analyse):
    pages = [("grab", {"uri": "docs://guide", "page": n}, f"Text.\nPage {n} of 2") for n in (1, 2)]
    assert [observed(analyse(conversation(*pages[:n]))) for n in (1, 2)] == [
        {"docs://guide": []},
        {"docs://guide": "whole"},
    ]


def test_a_search_hit_is_a_name_unless_it_brings_a_passage(analyse):
    hits = json.dumps([{"id": "KB-1", "title": "One"}, {"id": "KB-2", "snippet": "Some of two."}])
    states = {r.artifact: r.state for r in analyse(conversation(("lookup", {"query": "q"}, hits))).references}
    assert states == {"KB-1": "rendered", "KB-2": "admitted"}


def test_a_tool_that_succeeded_proves_returned_and_an_unshown_rung_is_unknown(analyse):
    records = native(
        block("call", "tool_call", '{"path": "a.py"}', tool="read_file", call_id="1"),
        invocation("c", [], ["call"]),
        block("result", "tool_result", "x = 1", call_id="1"),
    )
    (reference,) = analyse(records).references
    assert reference.rungs() == {
        "rendered": None,
        "attempted": True,
        "checked": None,
        "returned": True,
        "admitted": None,
    }


def test_an_artifacts_standing_follows_reads_edits_and_cuts(analyse):
    uses = [
        ("list_files", {}, "a.py"),
        ("read_file", {"path": "a.py"}, "x = 1"),
        ("edit_file", {"path": "./a.py"}, "ok"),
    ]
    history = conversation(*uses, reply="A reply that is long enough to be known again in the request that follows.")
    (reference,) = analyse([*chat_log(history), chat_call([history[-1], user("Next.")], "ok", 900)]).references
    assert reference.spans(5) == [(2, 2, "asked for"), (3, 3, "whole"), (4, 4, "out of date"), (5, 5, "evicted")]
    assert (reference.first_step, reference.last_resident_step) == (3, 4)


def test_a_call_written_as_text_is_a_read_and_its_result_is_not_the_user(analyse):
    reply = assistant("Looking.\n\n```bash\ncat a.py\n```")
    analysis = analyse(
        [user("Go."), reply, user("<returncode>0</returncode>\n<output>\nx = 1\n</output>"), assistant("ok")]
    )
    assert (observed(analysis), analysis.labels[2].source) == ({"a.py": "whole"}, "files")


def test_names_are_found_with_their_lines_and_code_is_not_a_name():
    text = (
        r"See C:\src\a.py:3-9, (b/c.md#L4), https://example.com/x#top. Not os.path, Node.js, R.E.M, res.json() or v1.2."
    )
    assert [(m.name, m.lines) for m in mentions(text)] == [
        (r"C:\src\a.py", ((3, 9),)),
        ("b/c.md", ((4, 4),)),
        ("https://example.com/x#top", ()),
    ]


@pytest.mark.parametrize(
    ("one", "other", "same"),
    [
        ("a.py", "/repo/src/a.py", True),
        (r"src\a.py", "D:/repo/src/a.py", True),
        ("./src/../lib/a.py", "/repo/lib/a.py", True),
        ("file:///repo/my%20notes.md", "my notes.md", True),
        ("https://www.example.com/x/#top", "http://example.com/x", True),
        ("lib/a.py", "/repo/src/a.py", False),
        ("data.py", "/repo/a.py", False),
    ],
)
def test_spellings(one, other, same):
    assert fits(canonical(one), canonical(other)) is same


@pytest.mark.parametrize("name", ["a.py", "src/a.py", "/repo/src/a.py", "/other/src/a.py", "lib/a.py", "b.py"])
def test_the_index_finds_just_the_spellings_that_fit(name):
    known, index = ["/repo/src/a.py", "a.py", "/repo/lib/a.py", "src/a.py", "/repo/data.py"], NameIndex()
    for artifact in known:
        index.setdefault(artifact, None)
    assert list(index.fitting(name)) == [artifact for artifact in known if fits(name, artifact)]
