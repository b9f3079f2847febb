import json

import pytest
from exchanges import GEMINI_URL, candidate, gemini, turn

from inview.models.facts import runs

from logs import label_of, texts

ASKED = [turn("user", "Look.")]
USAGE = {"promptTokenCount": 90, "cachedContentTokenCount": 60, "candidatesTokenCount": 5, "thoughtsTokenCount": 20}
CHUNKS = [candidate("It is "), candidate("milk.", usageMetadata=USAGE)]


def reading(path):
    return {"functionCall": {"name": "read_file", "args": {"path": path}}}


def result(words):
    return {"functionResponse": {"name": "read_file", "response": {"output": words}}}


def written(analysis):
    return [analysis.trace.blocks[number].text for number in runs.members(analysis.steps[0].call.output)]


def test_a_tool_loop(analyse):
    calls = [reading("a.md") | {"thoughtSignature": "c2ln"}, reading("b.md")]
    settings = {
        "systemInstruction": {"parts": [{"text": "Be exact."}]},
        "tools": [{"functionDeclarations": [{"name": "read_file"}]}, {"exaAiSearch": {"apiKey": "hunter2"}}],
        "generationConfig": {"maxOutputTokens": 700},
    }
    later = [*ASKED, turn("model", *calls), turn("user", result("buy milk"), result("sell eggs"))]
    answer = candidate("`a.md` says to buy milk. I read `b.md` too.", usageMetadata=USAGE, responseId="g2")
    analysis = analyse([gemini(ASKED, candidate(*calls), **settings), gemini(later, answer, **settings)])
    first, second = analysis.trace.invocations
    assert (second.id, second.parent, second.model, second.output_reserve) == ("g2", first.id, "gemini-2.5-pro", 700)
    assert (second.usage.input_tokens, second.usage.cache_read_tokens, second.usage.output_tokens) == (90, 60, 25)
    sources = [label_of(analysis, words)[0] for words in ("Be exact.", '"read_file"', "sell eggs")]
    assert sources == ["system_instructions", "tool_definitions", "files"]
    assert (list(analysis.findings), analysis.trace.warnings) == ([], ())
    kept = analysis.trace.model_dump_json()
    assert "AIza" not in kept
    assert "hunter2" not in kept


@pytest.mark.parametrize(
    "body",
    [
        "".join(f"data: {json.dumps(chunk)}\r\n\r\n" for chunk in CHUNKS),
        json.dumps(CHUNKS, indent=1),
        json.dumps(CHUNKS)[:-1] + ', {"candi',
        [{"response": chunk} for chunk in CHUNKS],
    ],
    ids=["events", "array", "cut off", "code assist"],
)
def test_a_stream(analyse, body):
    analysis = analyse([gemini(ASKED, body, GEMINI_URL.replace("generate", "streamGenerate"))])
    step = analysis.steps[0]
    assert (written(analysis), step.reported_tokens, step.call.model) == (["It is milk."], 90, "gemini-2.5-pro")


def test_a_history_that_keeps_each_chunk_repeats_the_reply(analyse):
    later = [*ASKED, turn("model", "It is "), turn("model", "milk."), turn("user", "Sure?")]
    analysis = analyse([gemini(ASKED, CHUNKS), gemini(later, candidate("Yes."))])
    assert [block.text for block in analysis.trace.blocks] == ["Look.", "It is milk.", "Sure?", "Yes."]


def test_streamed_arguments(analyse):
    pieces = [
        {"name": "read", "willContinue": True},
        {"partialArgs": [{"jsonPath": "$.files[0].path", "stringValue": "a."}], "willContinue": True},
        {"partialArgs": [{"jsonPath": "$.files[0].path", "stringValue": "md"}], "willContinue": True},
        {"partialArgs": [{"jsonPath": "$.limit", "numberValue": 3}], "willContinue": True},
        {},
    ]
    analysis = analyse([gemini(ASKED, [candidate({"functionCall": piece}) for piece in pieces])])
    assert written(analysis) == ['{"files":[{"path":"a.md"}],"limit":3}']


def test_the_sdks_own_dump(analyse):
    contents = [turn("user", {"text": "Look.", "function_call": None}, {"inline_data": {"mime_type": "image/png"}})]
    request = {"model": "gemini-2.5-flash", "contents": contents, "config": {"system_instruction": "Be exact."}}
    analysis = analyse([{"request": request, "response": candidate("Ok.", usage_metadata={"prompt_token_count": 9})}])
    assert (texts(analysis, 1), analysis.steps[0].reported_tokens) == (["Be exact.", "Look.", ""], 9)


def test_failures_are_calls_and_other_routes_are_not(analyse):
    log = [
        gemini(ASKED, {"totalTokens": 3}, GEMINI_URL.replace("generateContent", "countTokens")),
        gemini(ASKED, {"name": "c"}, "https://gemini.invalid/v1beta/cachedContents", model="m"),
        gemini(ASKED, [{"error": {"code": 429, "message": "Slow down."}}], status=429),
        gemini(ASKED, {"promptFeedback": {"blockReason": "SAFETY"}}),
    ]
    errors = [call.error for call in analyse(log).trace.invocations]
    assert errors == ["429: Slow down.", "the prompt was blocked: SAFETY"]


def test_cached_content_is_input_that_the_log_lacks(analyse):
    analysis = analyse([gemini(ASKED, candidate("I read `a.md`."), cachedContent="cachedContents/1")])
    assert (analysis.steps[0].call.fidelity, list(analysis.findings)) == ("partial", [])


def test_a_page_that_the_provider_fetched_was_read(analyse):
    answer = candidate("I read https://shop.example/prices.")
    page = {"retrievedUrl": "https://shop.example/prices", "urlRetrievalStatus": "URL_RETRIEVAL_STATUS_SUCCESS"}
    assert [finding.rule for finding in analyse([gemini(ASKED, answer)]).findings] == ["claim.unread"]
    answer["candidates"][0]["urlContextMetadata"] = {"urlMetadata": [page]}
    assert list(analyse([gemini(ASKED, answer)]).findings) == []
