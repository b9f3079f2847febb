"""Joins the metrics that are saved beside a conversation to its calls."""

from collections import defaultdict, deque
from collections.abc import Iterator
from itertools import pairwise

from inview.ingest.decoders.usage import read_usage
from inview.ingest.files.records import Json, as_text
from inview.ingest.readers.openhands.conversation import Conversation
from inview.ingest.readers.openhands.event import Event, Response
from inview.models.facts.trace import Usage


def token_usage(entry: Json) -> Usage:
    return read_usage(
        {
            "prompt_tokens": entry.get("prompt_tokens"),
            "completion_tokens": entry.get("completion_tokens"),
            "cache_read_input_tokens": entry.get("cache_read_tokens"),
            "cache_creation_input_tokens": entry.get("cache_write_tokens"),
            # The harness writes 0 where the provider gave no figure.
            "reasoning_output_tokens": entry.get("reasoning_tokens") or None,
        }
    )


def join_metrics(conversation: Conversation, events: list[Event]) -> list[Response]:
    """Completes each event's response, and returns the calls that no event accounts for."""
    own: list[Response] = []
    condensers: list[Response] = []
    for name, metrics in _services(conversation).items():
        with conversation.anomalies.guard(events[0].place):
            (condensers if "condenser" in name else own).extend(_recorded(metrics))
    calls = [event for event in events if event.response]
    if condensers:
        spare = _join([event for event in calls if event.forgets is None], own)
        spare += _join([event for event in calls if event.forgets is not None], condensers)
    else:
        spare = _join(calls, own)
    spare = [response for response in spare if response.usage.input_tokens]
    _add_cache_writes([*(event.response for event in calls if event.response), *spare])
    return spare


def _services(conversation: Conversation) -> Json:
    for path in (("stats", "usage_to_metrics"), ("stats", "service_to_metrics")):
        if (services := conversation.get(*path)) and isinstance(services, dict):
            return dict(sorted(services.items(), key=lambda service: service[0] not in ("agent", "default")))
    return {"agent": conversation.get("metrics") or {}}


def _recorded(metrics: Json) -> Iterator[Response]:
    """In call order. A response that could not be parsed has a latency and no usage."""
    usages = deque(metrics.get("token_usages") or ())
    counted = {entry.get("response_id") for entry in usages}
    entries = []
    for timed in metrics.get("response_latencies") or ():
        if timed.get("response_id") not in counted:
            entries.append(timed)
        elif usages:
            entries.append(usages.popleft())
    for entry in (*entries, *usages):
        yield Response(as_text(entry.get("response_id")) or None, entry.get("model") or None, token_usage(entry))


def _join(calls: list[Event], recorded: list[Response]) -> list[Response]:
    """By id. Events that have none take the entries that lie between their neighbours'."""
    places: dict[str | None, deque[int]] = defaultdict(deque)
    for place, response in enumerate(recorded):
        places[response.id].append(place)
    named = [(n, event.response.id) for n, event in enumerate(calls) if event.response and event.response.id]
    pairs = {n: places[identity].popleft() for n, identity in named if places[identity]}
    free = set(range(len(recorded))) - set(pairs.values())
    for (after, start), (before, stop) in pairwise([(-1, -1), *pairs.items(), (len(calls), len(recorded))]):
        entries = [place for place in range(start + 1, stop) if place in free]
        between = {n: r for n in range(after + 1, before) if (r := calls[n].response) and not r.id}
        answered = [n for n, response in between.items() if not response.presumed and not response.error]
        choices = (list(between), [n for n in between if calls[n].forgets is None], answered)
        takers = next((choice for choice in choices if len(choice) == len(entries)), answered)
        pairs.update(zip(takers, entries, strict=False))
        free.difference_update(entries[: len(takers)])
    for n, place in pairs.items():
        if mine := calls[n].response:
            entry = recorded[place]
            mine.usage = mine.usage if mine.id and mine.usage.input_tokens else entry.usage
            mine.id, mine.model, mine.presumed = entry.id, mine.model or entry.model, False
    return [recorded[place] for place in sorted(free)]


def _add_cache_writes(responses: list[Response]) -> None:
    """Some versions of LiteLLM leave them out of the prompt, which shows when the cache is more than the whole."""
    usages = [(response, response.usage) for response in responses if response.usage.input_tokens]
    if any((u.cache_read_tokens or 0) + (u.cache_write_tokens or 0) > (u.input_tokens or 0) for _, u in usages):
        for response, usage in usages:
            whole = (usage.input_tokens or 0) + (usage.cache_write_tokens or 0)
            response.usage = usage.model_copy(update={"input_tokens": whole})
