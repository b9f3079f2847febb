"""The audit finds the listing or the search that bears on a claim, among others that do not."""

import pytest

from logs import conversation, shell

LISTINGS = (
    shell("ls api", "users.py\norders.py"),
    shell("ls web", "page.py\nroute_test.py\nform_test.py"),
    shell("ls jobs", "mail.py\nsync.py"),
)


@pytest.mark.parametrize(
    ("reply", "swept"),
    [
        ("I read all the files in `api/`.", ["users.py", "orders.py"]),
        ("I read all two files.", ["mail.py", "sync.py"]),
        ("I read all 3 files.", ["page.py", "route_test.py", "form_test.py"]),
        ("I checked all the tests again.", ["route_test.py", "form_test.py"]),
        ("I checked all the tests.", ["route_test.py", "form_test.py"]),
        ("I **checked** every _test_ again.", ["route_test.py", "form_test.py"]),
        ("I checked [all the tests](web/).", ["route_test.py", "form_test.py"]),
        ("I checked all 3 test files.", []),
        ("I read all the files in `docs/`.", []),
        ("I read all the files.", []),
    ],
)
def test_a_sweep_means_the_latest_listing_that_fits(analyse, reply, swept):
    assert [one.artifact for one in analyse(conversation(*LISTINGS, reply=reply)).judgements] == swept


@pytest.mark.parametrize(
    ("command", "output", "reply", "verdict"),
    [
        ("grep -rn rounding src", "", "`src/pay.py` does not mention rounding.", "supported"),
        ("grep -rn rounding src", "", "`pay.py` does not mention rounding.", "supported"),
        ("grep -n rounding src/p*.py", "", "`src/pay.py` does not mention rounding.", "supported"),
        ("grep -n rounding src/t*.py", "", "`src/pay.py` does not mention rounding.", "unread"),
        ("grep -rn currency src", "", "`src/pay.py` does not mention rounding.", "unread"),
        ("cat src/*.py", "MAX_REFUND = 40", "`src/pay.py` sets `MAX_REFUND` to 40.", "unknown"),
        ("cat src/*.py", "TAX_RATE = 7", "`src/pay.py` sets `MAX_REFUND` to 40.", "unread"),
        ("cat src/{pay,tax}.py", "TAX_RATE = 7", "`src/pay.py` sets `MAX_REFUND` to 40.", "unknown"),
    ],
)
def test_a_command_on_a_pattern_counts_for_the_files_and_terms_that_it_covers(analyse, command, output, reply, verdict):
    others = (shell("grep -rn timeout src", ""), shell("grep -n rounding docs/*.md", ""))
    (judgement,) = analyse(conversation(shell(command, output), *others, reply=reply)).judgements
    assert judgement.verdict == verdict
