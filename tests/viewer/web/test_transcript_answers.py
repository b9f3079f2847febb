"""What the transcript's page sends to the browser."""

import json

import pytest
from leaky import leaked, leaky_log
from transcripts import HOSTILE, call, long_run

from inview.models.results.transcript.reading import RunTranscript
from inview.viewer.web.screens.transcript.answers import Answerer
from inview.viewer.web.screens.transcript.prose import prose_tree
from inview.viewer.web.state.selection import Selection
from inview.viewer.wording import masking

from logs import invocation, native


@pytest.fixture
def answerer(analyse, store):
    def make(records):
        analysis = analyse(records)
        masking.learn(analysis.trace)
        return Answerer(Selection(store, analysis, None, analysis.steps[0]), RunTranscript(analysis))

    return make


def test_only_text_near_the_view_is_sent(answerer):
    sent = json.dumps(answerer(long_run(100)).open({"step": "50"}))
    assert "Answer 50." in sent
    assert "Answer 20." not in sent and "Answer 90." not in sent


def test_every_answer_is_masked(answerer):
    with masking.showing(masked=True):
        page = answerer(leaky_log())
        places = range(len(page.transcript.entries))
        answers = [
            page.open({"step": "3"}),
            page.rows([[place, depth] for place in places for depth in ("folded", "whole")]),
            [page.record(place) for place in places],
            [page.origin(row["place"], n) for row in page.open({})["rows"] for n in range(len(row.get("values", [])))],
        ]
    assert not leaked(json.dumps(answers))


def test_a_secret_known_only_by_its_argument_is_masked(answerer):
    records = native(call("use", "log_in", user="ada", password="tulip42x"), invocation("one", [], ["use"]))
    with masking.showing(masked=True):
        page = answerer(records)
        assert "tulip42x" not in json.dumps([page.rows([[0, "open"]]), page.record(0)])


def test_a_question_about_places_that_have_moved_is_not_answered(answerer):
    assert answerer(long_run(1)).answer("rows", {"wanted": [[9, None]]}, is_new=True, is_current=False) is None


def test_markdown_keeps_names_links_and_html_as_text():
    assert prose_tree("3. **a** `b`") == [["ol", ["li:3", "", ["strong", "a"], " ", ["code", "b"]]]]
    for text in (HOSTILE, r"__init__ in C:\_old &amp;"):
        ((tag, *children),) = prose_tree(text)
        assert (tag, "".join(children)) == ("p", text)
