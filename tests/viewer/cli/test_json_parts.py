import json

import pytest

from inview.models.results.analysis import Analysis
from inview.viewer.cli.commands.inspection import JSON_PARTS

from logs import conversation, shell, write

HEADER = ("id", "path", "format", "title", "warnings")


@pytest.fixture
def analyze(inview, tmp_path):
    write(tmp_path / "log", conversation(shell("ls", "a.py")))
    return lambda *options: inview("analyze", "log", *options)


def trace_in(ran):
    [trace] = json.loads(ran.out)["traces"]
    return trace


def test_each_part_is_as_it_is_in_the_whole(analyze):
    whole = trace_in(analyze("--json"))
    assert tuple(whole) == HEADER + JSON_PARTS
    for part in JSON_PARTS:
        assert trace_in(analyze("--json", "--only", part)) == {name: whole[name] for name in (*HEADER, part)}


def test_other_parts_are_not_worked_out(analyze, monkeypatch):
    for name in ("findings", "judgements", "origins", "savings", "needs"):
        monkeypatch.delattr(Analysis, name)
    trace = trace_in(analyze("--json", "--only", "invocations,references", "--only", "pruning"))
    assert tuple(trace) == (*HEADER, "invocations", "pruning", "references")


@pytest.mark.parametrize(
    ("options", "words"), [(("--json", "--only", "steps"), "not one of account"), (("--only", "tools"), "needs --json")]
)
def test_a_wrong_choice_is_refused(analyze, options, words):
    ran = analyze(*options)
    assert (ran.status, ran.out) == (2, "")
    assert words in ran.err
