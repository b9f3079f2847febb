"""What request logs and spans say of a call's bill outside its usage object."""

from exchanges import candidate, gemini, openai, turn

from formats import langsmith
from logs import assistant, user


def test_a_responses_tier_searches_and_host(analyse):
    output = [
        {"type": "web_search_call", "id": "a", "action": {"type": "search"}},
        {"type": "web_search_call", "id": "b", "action": {"type": "open_page"}},
        {"type": "file_search_call", "id": "c", "queries": ["x"]},
    ]
    entry = openai(1, [user("Hi.")], output, {"service_tier": "flex"})
    entry["url"] = "https://me:hunter2@api.openai.com/v1/responses?key=hunter2"
    usage = analyse([entry]).steps[0].call.usage
    assert (usage.service_tier, usage.web_searches, usage.file_searches) == ("flex", 1, 1)
    assert usage.provider == "api.openai.com"


def test_a_chat_streams_tier(analyse):
    chunk = {"service_tier": "priority", "choices": [{"delta": {"content": "Hello."}}]}
    entry = {"request": {"model": "gpt-4.1", "messages": [user("Hi.")]}, "response": [chunk]}
    assert analyse([entry]).steps[0].call.usage.service_tier == "priority"


def test_geminis_tier_and_searches(analyse):
    answer = candidate("Rain.", usageMetadata={"promptTokenCount": 9, "trafficType": "ON_DEMAND_PRIORITY"})
    answer["candidates"][0]["groundingMetadata"] = {"webSearchQueries": ["rain", "sun"]}
    usage = analyse([gemini([turn("user", "Weather?")], answer)]).steps[0].call.usage
    assert (usage.service_tier, usage.web_searches) == ("priority", 2)


def test_litellms_provider_and_fuller_usage(analyse):
    counts = {"prompt_tokens": 90, "completion_tokens": 2}
    row = {"call_type": "completion", "startTime": 1_767_600_000, "model": "m", "messages": [user("Hi.")]}
    row |= {"custom_llm_provider": "bedrock", "response": {"usage": counts}}
    row["metadata"] = {"usage_object": counts | {"cache_read_input_tokens": 80}}
    usage = analyse([row]).steps[0].call.usage
    assert (usage.provider, usage.cache_read_tokens) == ("bedrock", 80)


def test_the_providers_usage_fills_in_langchains(analyse):
    own = {"prompt_tokens": 90, "prompt_tokens_details": {"cached_tokens": 64}}
    about = {"token_usage": own, "service_tier": "priority", "model_provider": "openai"}
    reply = assistant("Hello.") | {"usage_metadata": {"input_tokens": 90}, "response_metadata": about}
    run = langsmith.run(1, {"messages": [user("Hi.")]}, {"generations": [[{"message": reply}]]})
    usage = analyse([run]).steps[0].call.usage
    assert (usage.cache_read_tokens, usage.service_tier, usage.provider) == (64, "priority", "openai")
