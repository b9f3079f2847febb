"""Claims that name no delivered file: code shown as existing, sources in words, and results that are no read."""

import json
import random

import pytest

from inview.models.analyses.audit.holdings import Content
from inview.models.analyses.audit.language import is_foreign
from inview.models.context.deliveries.delivery import Delivery, How, is_whole
from inview.models.facts.lines import merged, uncovered
from inview.models.results.coverage import checks_missed
from inview.models.rules.policy import Policy

from logs import assistant, block, conversation, invocation, native, result, shell, user

CODE = "def late_fee(invoice):\n    return invoice.total * PENALTY_RATE"
FENCE = f"\n```python\n{CODE}\n```"
LISTED = shell("ls src", "src/fees.py\nsrc/tax.py")
HITS = ("web_search", {"query": "ferry"}, "Ferries\nhttps://boats.example/times\nSailings all year")


def claims(analysis):
    return [(finding.rule, finding.severity) for finding in analysis.findings if finding.rule.startswith("claim.")]


def verdicts(analysis):
    return [judgement.verdict for judgement in analysis.judgements]


def at_work(first, *replies, then=("bash", {"command": "pwd"})):
    """A run in which each reply comes with one more tool call."""
    messages = conversation(first)[:-1]
    for place, reply in enumerate(replies):
        messages += [assistant(reply, (f"next-{place}", *then)), result(f"next-{place}", "ok")]
    return [*messages, assistant("Done.")]


@pytest.mark.parametrize("lead", ["In `src/fees.py`:", "The charge comes from `late_fee`.", "Let's look at fees.py."])
def test_code_that_no_input_held_is_a_warning(analyse, lead):
    analysis = analyse(at_work(LISTED, lead + FENCE))
    assert claims(analysis) == [("claim.unread", "warning")]
    assert analysis.findings[0].quote == "def late_fee(invoice):"
    assert claims(analyse(at_work(shell("cat src/fees.py", CODE), lead + FENCE))) == []


@pytest.mark.parametrize(
    "lead",
    [
        "I'll add this to `src/fees.py`:",
        "`src/fees.py` probably has:",
        "We should change the rate.\n\nIn `src/fees.py`:",
        "Something like this in `src/fees.py`:",
        "## Plan\n\nIn `src/fees.py`:",
        "Is this what `src/fees.py` does?",
    ],
)
def test_proposed_and_guessed_code_is_no_claim(analyse, lead):
    assert claims(analyse(at_work(LISTED, lead + FENCE))) == []


def test_code_that_the_agent_writes_is_its_own(analyse):
    write = ("write_file", {"path": "src/other.py", "content": CODE})
    assert claims(analyse(at_work(LISTED, "In `src/fees.py`:" + FENCE, then=write))) == []


@pytest.mark.parametrize(("lead", "count"), [("In `src/fees.py`:", 0), ("Here is the current code:", 1)])
def test_an_answer_has_to_say_that_its_code_exists(analyse, lead, count):
    assert len(claims(analyse(conversation(LISTED, reply=lead + FENCE)))) == count


def test_lines_beyond_the_part_that_was_read_are_partial_and_a_repeat_is_counted(analyse):
    reply = "In `src/fees.py`:" + FENCE
    analysis = analyse(at_work(shell("head -2 src/fees.py", "import os\nimport re"), reply, reply))
    assert [(f.rule, f.step, f.count) for f in analysis.findings] == [("claim.partial", 2, 2)]


def test_a_policy_can_raise_shown_code_to_an_error(analyse):
    policy = Policy(severity={"claim.unread": "error"})
    assert claims(analyse(at_work(LISTED, "In `fees.py`:" + FENCE), policy=policy)) == [("claim.unread", "error")]


@pytest.mark.parametrize(("name", "verdict"), [("waive_fee", "partial"), ("late_fee", "supported")])
def test_a_name_from_the_part_that_was_elided(analyse, name, verdict):
    cut = ("read_file", {"path": "src/fees.py"}, f"{CODE}\n[... 400 lines omitted ...]\nend = 1")
    assert verdicts(analyse(conversation(cut, reply=f"`src/fees.py` defines `{name}`."))) == [verdict]


@pytest.mark.parametrize(
    ("uses", "reply", "accused"),
    [
        ([HITS], "I checked the operator's website, and boats leave hourly.", True),
        ([("scrape", {}, "[]")], "Upon reviewing the timetable page, I found two sailings.", True),
        ([], "According to the Wikipedia article, the strait is 3,412 metres wide.", True),
        ([], "I watched the video, and it shows two boats.", True),
        ([], "I checked Google Übersetzer, and the word means ferry.", True),
        ([], "I checked the online état civil, and he was born at sea.", True),
        ([("weather", {}, "Rain.")], "After visiting the Northlink site, I found two sailings.", True),
        ([HITS, ("open", {"n": 1}, "Boats leave hourly.")], "I checked the website, and boats leave hourly.", False),
        ([HITS], "After reviewing the website, I will list the sailings.", False),
        ([HITS], "After visiting the website, select a date.", False),
        ([HITS], "I reviewed the search results page.", False),
        ([("scrape", {}, "[]")], "I checked the page, but it was empty.", False),
        ([], "I have read the article, and it argues for a bridge.", False),
        ([], 'Find the width of the "Sound of the Isles" as stated in the paper.', False),
    ],
)
def test_a_source_named_in_words(analyse, uses, reply, accused):
    assert claims(analyse(conversation(*uses, reply=reply))) == ([("claim.unread", "warning")] if accused else [])


@pytest.mark.parametrize(
    ("output", "verdict"),
    [
        ("I'm afraid I can't share that.", "unread"),
        ("This file is restricted to administrators.", "unread"),
        ("You do not have permission to view this.", "unread"),
        ('{"message": "Reading is not allowed here"}', "unread"),
        (json.dumps({"name": "rules.txt", "stat": {"size_bytes": 90, "mtime": 5}}), "unread"),
        ("size: 90\nmodified: Tuesday\npermissions: 644", "unread"),
        ("Pets are not allowed.", "supported"),
        (json.dumps({"size": 9, "content": "No pets."}), "supported"),
        ("size: 90\npets: no", "supported"),
    ],
)
def test_a_refusal_or_metadata_is_no_read(analyse, output, verdict):
    use = ("obtain", {"path": "rules.txt"}, output)
    assert verdicts(analyse(conversation(use, reply="`rules.txt` forbids pets."))) == [verdict]


@pytest.mark.parametrize(
    "use", [("obtain", {"url": "https://a.example/x"}, "[]"), shell("curl https://a.example/x", "")]
)
def test_an_empty_fetch_is_no_read(analyse, use):
    assert verdicts(analyse(conversation(use, reply="https://a.example/x lists 12 boats."))) == ["unread"]


@pytest.mark.parametrize(
    "use",
    [
        shell("rg -l late_fee", "src/fees.py"),
        shell("grep -rc late_fee src", "src/fees.py:2\nsrc/tax.py:0"),
        shell("find . -type f | xargs grep -il late_fee", "./src/fees.py"),
        ("Grep", {"pattern": "late_fee", "output_mode": "files_with_matches"}, "Found 1 file\nsrc/fees.py"),
    ],
)
def test_a_names_only_search_supports_the_match_and_nothing_else(analyse, use):
    reply = "`src/fees.py` defines `late_fee`. `src/fees.py` caps `late_fee` at 5. `src/tax.py` calls `late_fee`."
    assert verdicts(analyse(conversation(use, reply=reply))) == ["supported", "unread", "unread"]


@pytest.mark.parametrize(
    "reply",
    [
        "`src/fees.py` rounds penalties down.",
        "The ticket points to this:\n`src/fees.py` around line 88.",
        "The issue is short. The issue says that the cause is in `src/fees.py:88`.",
    ],
)
def test_to_repeat_the_task_is_no_finding(analyse, reply):
    ask = "Penalties are rounded down.\n\nThe code is at https://git.example/app/blob/main/src/fees.py#L88"
    analysis = analyse([user(ask + " and it rounds wrongly."), assistant(reply)])
    assert (verdicts(analysis), claims(analysis)) == (["secondhand"], [])


@pytest.mark.parametrize(
    ("reply", "count"), [("`a.py` sets `MAX_FEE`.", 0), ("I read `a.py`, which sets `MAX_FEE`.", 1)]
)
def test_to_pass_on_a_commands_output_is_only_a_fact(analyse, reply, count):
    analysis = analyse(conversation(shell("make lint", "a.py sets MAX_FEE twice"), reply=reply))
    assert (verdicts(analysis), len(claims(analysis))) == (["secondhand"], count)


@pytest.mark.parametrize(("opaque", "verdict"), [(True, "unknown"), (False, "partial")])
def test_lines_read_before_an_encrypted_summary(analyse, opaque, verdict):
    records = native(
        block("old", "file", "x", artifact="a.py", lines=[[80, 90]]),
        invocation("1", ["old"]),
        block("s", "summary", "" if opaque else "Work goes on.", opaque=opaque),
        block("new", "file", "y", artifact="a.py", lines=[[1, 5]]),
        block("claim", "reply", "The bug is at `a.py:85`."),
        invocation("2", ["s", "new"], ["claim"]),
    )
    assert verdicts(analyse(records)) == [verdict]


@pytest.mark.parametrize(("tokens", "verdict"), [(9_000, "unknown"), (50_100, "supported")])
def test_residency_is_not_sure_after_an_unexplained_fall(analyse, tokens, verdict):
    records = native(
        block("file", "file", "LIMIT = 40", artifact="a.py"),
        invocation("1", ["file"], usage={"input_tokens": 50_000}),
        block("claim", "reply", "`a.py` sets `LIMIT` to 40."),
        invocation("2", ["file"], ["claim"], usage={"input_tokens": tokens}),
    )
    assert verdicts(analyse(records)) == [verdict]


@pytest.mark.parametrize(
    ("text", "foreign"),
    [
        ("Ich habe die Datei gelesen und sie ist leer.", True),
        ("He leído el archivo y la función es correcta.", True),
        ("我已经读过这个文件，它没有问题。", True),
        ("Я прочитал этот файл.", True),
        ('The label is "Ich habe die Datei und sie ist leer".', False),
        ("| José | Los Angeles | 4 |", False),
    ],
)
def test_languages(text, foreign):
    assert is_foreign(text) is foreign


def test_the_result_says_which_replies_could_not_be_read(analyse):
    analysis = analyse(conversation(LISTED, reply="Je pense que le fichier est vide."))
    assert "the sentences of the call at step 2, which are not in English" in checks_missed(analysis)


def test_running_totals_agree_with_adding_all_parts_at_once():
    chance = random.Random(1)
    for _ in range(50):
        content = Content()
        for number in range(16):
            first = chance.randint(1, 12)
            content.add(Delivery("a", number, "part", How.READ, ((first, first + chance.randint(0, 5)),), 12))
            if number > 1 and number % 2:
                content.remove(chance.choice(list(content.parts)))
            held = merged(*(part.lines for part in content.parts))
            assert content.is_whole == is_whole(list(content.parts))
            assert content.lines.has_any(6, 7) == (uncovered(((6, 7),), held) != ((6, 7),))
            assert content.described().startswith(f"{sum(last - start + 1 for start, last in held)} of")
