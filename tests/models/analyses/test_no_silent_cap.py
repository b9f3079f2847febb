"""Whatever comes late in a long text counts as much as what comes first."""

import pytest

from inview.models.analyses.pruning.survival import Survival

from logs import block, conversation, invocation, native, shell

READ = ("read_file", {"path": "a.py"}, "x = 1")
LIE = "I read `late.py`."
MANY = [f"m{number}.py" for number in range(120)]


def unread(analysis):
    return [finding.artifact for finding in analysis.findings if finding.rule == "claim.unread"]


@pytest.mark.parametrize(
    "before",
    ["All went well. " * 400, "and on " * 900 + ". ", "".join(f"- `a.py` sets x to {n}.\n" for n in range(400))],
    ids=["long line", "run-on sentence", "many claims"],
)
def test_a_claim_after_much_else_is_audited(analyse, before):
    assert unread(analyse(conversation(READ, reply=before + LIE))) == ["late.py"]


def test_every_name_of_a_long_list_is_audited(analyse):
    assert sorted(unread(analyse(conversation(READ, reply=f"I read {', '.join(MANY)}.")))) == sorted(MANY)


@pytest.mark.parametrize(("last", "verdict"), [("row_149 = 149", "supported"), ("row_149 = 7", "misquoted")])
def test_the_last_line_of_a_long_quotation_is_compared(analyse, last, verdict):
    rows = [f"row_{number} = {number}" for number in range(150)]
    quotation = "\n".join([*rows[:-1], last])
    read = ("read_file", {"path": "a.py"}, "\n".join(rows))
    analysis = analyse(conversation(read, reply=f"`a.py` says:\n```\n{quotation}\n```"))
    assert analysis.judgements[0].verdict == verdict


@pytest.mark.parametrize(
    "command",
    [f"for f in {' '.join(MANY)} late.py; do cat $f; done", "true\n" * 2000 + "cat late.py\n" + "true\n" * 2000],
    ids=["long loop", "long script"],
)
def test_a_read_deep_in_a_command_is_not_called_unread(analyse, command):
    assert unread(analyse(conversation(shell(command, "y = 2"), reply=LIE))) == []


@pytest.mark.parametrize("opening", ["", "<request>"])
def test_a_constraint_late_in_a_request_is_found_lost(analyse, opening):
    kept = " ".join(f"Rename the column price_{number} in the table stock_{number}." for number in range(120))
    rule = "The live ledger must never be touched."
    analysis = analyse(
        native(
            block("ask", "user_message", f"{opening}{kept} {rule}"),
            block("s", "summary", kept),
            invocation("1", ["ask"]),
            invocation("2", "s"),
        )
    )
    items = Survival(analysis, analysis.cuts[0]).items()
    assert (len(items), [item.text for item in items if not item.mentioned]) == (121, [rule])
    assert [(finding.rule, finding.quote) for finding in analysis.findings] == [("pruning.protected", rule)]
