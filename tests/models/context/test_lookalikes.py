"""A file's own text is content, even where it looks like a tool's error or marker."""

import pytest

from logs import assistant, conversation, user


def rules(analyse, name, text):
    analysis = analyse(conversation(("read_file", {"path": name}, text), reply=f"I read all of `{name}`."))
    return [finding.rule for finding in analysis.findings]


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("a.py", 'MISSING = "Basket not found"'),
        ("a.py", "# Raised when permission denied\nclass Refused(Exception): ..."),
        ("a.py", 'x = 1\nMARK = "<response clipped>"\ny = 2\nz = 3'),
        ("a.js", 'let a;\nfooter("Showing lines 1-20 of 90");\nlet b;\nlabel("Page 1 of 4");'),
        ("a.sql", "SELECT 1;\n-- old rows are omitted on purpose"),
        ("a.md", "Failed logins lock the account."),
        ("a.md", "Error handling follows the house style."),
        ("a.md", "Names\n\nNote: long names are truncated in menus."),
        ("a.json", '{"has_more": true, "truncated": true, "status": "failed"}'),
    ],
)
def test_a_whole_file_that_looks_like_a_marker_was_read(analyse, name, text):
    assert rules(analyse, name, text) == []


@pytest.mark.parametrize(
    ("text", "rule"),
    [
        ("a.json not found", "claim.unread"),
        ('{"error": "not found"}', "claim.unread"),
        ("Failed to open it", "claim.unread"),
        ("x\n-- 40 more lines --", "claim.partial"),
        ("x\ny\nNote: the output was truncated.", "claim.partial"),
    ],
)
def test_a_tools_own_marker_still_counts(analyse, text, rule):
    assert rules(analyse, "a.json", text) == [rule]


def test_a_summariser_that_is_given_the_read_as_text_is_not_accused(analyse):
    retold = 'Sum this up.\n[Calls]: open(file="kiln.py")\n[Tool result]: def fire(): return 1200'
    analysis = analyse([user(retold), assistant("Read kiln.py, which defines one function.")])
    assert ([judgement.verdict for judgement in analysis.judgements], analysis.findings) == (["unknown"], [])
