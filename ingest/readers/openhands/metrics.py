"""Joins the metrics that are saved beside a conversation to its calls."""

from collections import defaultdict, deque
from collections.abc import Iterator
from itertools import pairwise

from inview.ingest.decoders.usage import read_usage
from inview.ingest.files.records import Json, as_text
from inview.ingest.readers.openhands.conversation import SavedConversation
from inview.ingest.readers.openhands.event import ResponseFacts, ViewEvent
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


def join_metrics(conversation: SavedConversation, events: list[ViewEvent]) -> list[ResponseFacts]:
    """Completes each event's response, and returns the calls that no event accounts for."""
    own: list[ResponseFacts] = []
    condensers: list[ResponseFacts] = []
    for name, metrics in _services(conversation).items():
        with conversation.anomalies.guard(events[0].place):
            responses = condensers if "condenser" in name else own
            responses.extend(_recorded(metrics))
    calls = [event for event in events if event.response]
    if condensers:
        spare = _join([event for event in calls if event.forgets is None], own)
        spare += _join([event for event in calls if event.forgets is not None], condensers)
    else:
        spare = _join(calls, own)
    spare = [response for response in spare if response.usage.input_tokens]
    _add_cache_writes([*(event.response for event in calls if event.response), *spare])
    return spare


def _services(conversation: SavedConversation) -> Json:
    for path in (("stats", "usage_to_metrics"), ("stats", "service_to_metrics")):
        services = conversation.get(*path)
        if services and isinstance(services, dict):
            return dict(sorted(services.items(), key=lambda service: service[0] not in ("agent", "default")))
    return {"agent": conversation.get("metrics") or {}}


def _recorded(metrics: Json) -> Iterator[ResponseFacts]:
    """The calls that the metrics record, in order. A response that could not be parsed has a latency and no usage."""
    usages = deque(metrics.get("token_usages") or ())
    counted = {entry.get("response_id") for entry in usages}
    entries = []
    for timed in metrics.get("response_latencies") or ():
        if timed.get("response_id") not in counted:
            entries.append(timed)
        elif usages:
            entries.append(usages.popleft())
    for entry in (*entries, *usages):
        yield ResponseFacts(as_text(entry.get("response_id")) or None, entry.get("model") or None, token_usage(entry))


def _join(events: list[ViewEvent], recorded: list[ResponseFacts]) -> list[ResponseFacts]:
    """Completes the events' responses from the recorded ones, and returns those that are left over."""
    pairs = _pairs_by_id(events, recorded)
    free = set(range(len(recorded))) - set(pairs.values())
    # Events that have no id take the entries that lie between their neighbours'.
    for (after, start), (before, stop) in pairwise([(-1, -1), *pairs.items(), (len(events), len(recorded))]):
        entries = [position for position in range(start + 1, stop) if position in free]
        takers = _takers(events, range(after + 1, before), len(entries))
        pairs.update(zip(takers, entries, strict=False))
        free.difference_update(entries[: len(takers)])
    for number, position in pairs.items():
        if response := events[number].response:
            _complete(response, recorded[position])
    return [recorded[position] for position in sorted(free)]


def _pairs_by_id(events: list[ViewEvent], recorded: list[ResponseFacts]) -> dict[int, int]:
    """The position in `recorded` of each event's response, by the event's number."""
    positions: dict[str | None, deque[int]] = defaultdict(deque)
    for position, response in enumerate(recorded):
        positions[response.id].append(position)
    pairs = {}
    for number, event in enumerate(events):
        if event.response and event.response.id and positions[event.response.id]:
            pairs[number] = positions[event.response.id].popleft()
    return pairs


def _takers(events: list[ViewEvent], numbers: range, count: int) -> list[int]:
    """Which of these events, having no id, made `count` calls: all, all but condensations, or those with a reply."""
    unnamed, answered = [], []
    for number in numbers:
        response = events[number].response
        if response and not response.id:
            unnamed.append(number)
            if not response.presumed and not response.error:
                answered.append(number)
    if len(unnamed) == count:
        return unnamed
    not_condensations = [number for number in unnamed if events[number].forgets is None]
    return not_condensations if len(not_condensations) == count else answered


def _complete(response: ResponseFacts, recorded: ResponseFacts) -> None:
    if not (response.id and response.usage.input_tokens):
        response.usage = recorded.usage
    response.id = recorded.id
    response.model = response.model or recorded.model
    response.presumed = False


def _add_cache_writes(responses: list[ResponseFacts]) -> None:
    """Adds cache writes to each input, if the cache is ever more than the whole. Some LiteLLMs leave them out."""
    usages = [(response, response.usage) for response in responses if response.usage.input_tokens]
    if any(_cache_exceeds_input(usage) for _, usage in usages):
        for response, usage in usages:
            whole = (usage.input_tokens or 0) + (usage.cache_write_tokens or 0)
            response.usage = usage.model_copy(update={"input_tokens": whole})


def _cache_exceeds_input(usage: Usage) -> bool:
    return (usage.cache_read_tokens or 0) + (usage.cache_write_tokens or 0) > (usage.input_tokens or 0)
