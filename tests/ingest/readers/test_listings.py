"""Pages and table rows, as tracing services give them."""

import json
from random import Random

import pytest

from inview.ingest import load
from inview.ingest.assembly.telemetry.otlp import traces_from

from formats import langfuse, langsmith
from formats.spans import request, semconv, span
from logs import analysed, assistant, user, write

OLD, NEW = langfuse.LOG[:2]
RUN = langsmith.run(1, {"messages": [user("Hi.")]}, {"choices": [{"message": assistant("Hello.")}]})


def numbered(page, pages, *rows):
    return {"data": list(rows), "meta": {"page": page, "totalPages": pages, "totalItems": pages}}


@pytest.mark.parametrize(
    ("pages", "whole"),
    [
        ([{"data": [NEW], "meta": {"cursor": "abc"}}], False),
        ([{"data": [NEW], "meta": {"cursor": "abc"}}, {"data": [OLD], "meta": {}}], True),
        ([numbered(2, 2, OLD)], False),
        ([numbered(1, 3, NEW), numbered(3, 3, OLD)], False),
        ([numbered(1, 2, NEW), numbered(2, 2, OLD)], True),
        ([{"runs": [RUN], "cursors": {"next": "abc"}}], False),
        ([{"runs": [RUN], "cursors": {"next": None, "prev": "abc"}}], False),
        ([{"items": [RUN], "next_cursor": "abc"}], False),
        ([{"items": [RUN], "next_cursor": None}], True),
    ],
)
def test_a_listing_is_whole_only_with_all_its_pages(tmp_path, pages, whole):
    for number, page in enumerate(pages):
        write(tmp_path / "pages" / f"{number}.json", [page])
    (trace,) = load(tmp_path / "pages")
    assert {call.fidelity for call in trace.invocations} == {"exact" if whole else "partial"}
    assert any("pages" in warning for warning in trace.warnings) is not whole


def test_another_traces_last_page_ends_nothing(tmp_path):
    pages = [{"data": [NEW], "meta": {"cursor": "abc"}}, {"data": [OLD | {"traceId": "other"}], "meta": {}}]
    traces = load(write(tmp_path / "log", pages))
    assert [trace.invocations[0].fidelity for trace in traces] == ["exact", "partial"]


def test_a_page_of_litellms_spend_logs(tmp_path):
    row = {"call_type": "completion", "startTime": "2026-01-05T10:00:00Z", "model": "m", "messages": [user("Hi.")]}
    page = {"data": [row], "total": 2, "page": 1, "page_size": 1, "total_pages": 2}
    assert analysed(write(tmp_path / "log", [page])).steps[0].call.fidelity == "partial"


@pytest.mark.parametrize("cell", [lambda value: value, json.dumps], ids=["api", "table"])
def test_langsmiths_second_api(tmp_path, cell):
    facts = {"prompt_tokens": 40, "prompt_token_details": {"raw": {"cache_read": 32}}, "parent_run_ids": ["root"]}
    row = {"id": "r", "run_type": "LLM", "error": cell(None), "inputs": RUN["inputs"], "outputs": RUN["outputs"]}
    row |= {key: cell(value) for key, value in facts.items()}
    (call,) = analysed(write(tmp_path / "log", [{"items": [row]}])).trace.invocations
    assert (call.usage.input_tokens, call.usage.cache_read_tokens, call.error) == (40, 32, None)


@pytest.mark.parametrize(
    "record",
    [
        OLD | {"startTime": "teatime"},
        RUN | {"start_time": "teatime"},
        request(span(1, semconv([user("Hi.")], assistant("Hello.")), startTimeUnixNano="teatime")),
    ],
)
def test_a_time_that_cannot_be_read_is_counted(tmp_path, record):
    trace = analysed(write(tmp_path / "log", [record])).trace
    assert (trace.invocations[0].time, trace.warnings[0].partition(",")[0]) == (None, "1 unreadable time")


def test_every_id_is_the_same_in_any_order_of_arrival():
    def ids(spans):
        traces = traces_from(map(request, spans), "live")
        return [(trace.id, trace.agents, list(trace.step_numbers), list(trace.block_numbers)) for trace in traces]

    # Equal calls at one instant, in two traces of one session, and copies of a span that was still running.
    alike = semconv([user("Hi.")], assistant("Hello."), 9) | {"session.id": "s"}
    spans = [span(number, alike, during=(0, 5), trace=letter * 32) for number in (1, 2) for letter in "ab"]
    spans += [span(1, {"gen_ai.operation.name": "chat"}, during=(0, 0), trace="a" * 32)]
    random = Random(1)
    assert all(ids(random.sample(spans, len(spans))) == ids(spans) for _ in range(20))
    assert len(ids(spans)[0][2]) == 4
