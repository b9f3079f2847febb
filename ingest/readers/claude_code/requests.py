"""The requests that newer versions log: a shape (system prompt and tools) and a list of messages by hash."""

import json
from collections.abc import Iterable
from dataclasses import dataclass
from hashlib import sha256
from typing import Any

from inview.ingest.decoders.messages import message_parts, system_parts
from inview.ingest.decoders.parts import Part
from inview.ingest.decoders.tools import definition_parts
from inview.ingest.files.anomalies import Place
from inview.ingest.files.records import Json

REQUEST_TYPES = {"api-request", "api-request-shape", "api-request-blob"}


@dataclass(frozen=True, slots=True)
class LoggedRequest:
    place: Place
    head: list[Part] | None
    history: list[Part] | None
    """None when a message could be found neither as a blob nor among the ordinary records."""
    output_reserve: int | None


class RequestLog:
    def __init__(self) -> None:
        self._shapes: dict[str, list[Part]] = {}
        self._messages: dict[str, list[Part]] = {}
        self._requests: dict[str, tuple[Json, Place]] = {}
        self._offered: dict[str, list[Part]] = {}
        self._consulted: set[Any] = set()
        """The ids and hashes that the replay has looked for."""
        self.revised = False
        """One of those has been logged since, or logged again with other content."""

    def forget_replay(self) -> None:
        self._offered = {}
        self._consulted = set()
        self.revised = False

    def __bool__(self) -> bool:
        return bool(self._requests)

    def add(self, record: Json, place: Place) -> None:
        if record["type"] == "api-request-shape":
            shape = record["shape"]
            head = definition_parts(shape.get("tools")) + system_parts(shape.get("system"))
            self._define(self._shapes, record["shapeHash"], head)
        elif record["type"] == "api-request-blob":
            self._define(self._messages, record["hash"], message_parts(record["message"], vouched=True))
        else:
            base = self._requests.get(record.get("base") or "")
            keep = record.get("keep") or 0
            kept = base[0]["hashes"][:keep] if base else []
            if keep > len(kept):
                # None stands for the messages of a base that is missing or too short.
                kept.append(None)
            record["hashes"] = kept + list(record.get("tail") or ())
            self._define(self._requests, record["id"], (record, place))

    def _define(self, table: dict[str, Any], key: str, value: object) -> None:
        if key in self._consulted and table.get(key) != value:
            self.revised = True
        table[key] = value

    def offer(self, role: str, contents: Iterable[Any]) -> None:
        """Rebuilds a message from ordinary records, in case a request names it by hash alone."""
        contents = list(contents)
        blocks: list[Json] = []
        for content in contents:
            blocks += [{"type": "text", "text": content}] if isinstance(content, str) else content
        for content in [blocks, *contents]:
            message = {"role": role, "content": content}
            compact = json.dumps(message, sort_keys=True, separators=(",", ":"), ensure_ascii=False)
            digest = sha256(compact.encode()).hexdigest()
            self._consulted.add(digest)
            if digest not in self._messages and digest not in self._offered:
                self._offered[digest] = message_parts(message, vouched=True)

    def get(self, reference: Any) -> LoggedRequest | None:
        self._consulted.add(reference)
        if reference not in self._requests:
            return None
        record, place = self._requests[reference]
        shape = record.get("shapeHash") or ""
        self._consulted.update([shape], record["hashes"])
        messages = [self._messages.get(digest, self._offered.get(digest)) for digest in record["hashes"]]
        history = None
        if messages and None not in messages:
            history = [part for parts in messages for part in parts or ()]
        reserve = (record.get("params") or {}).get("max_tokens")
        return LoggedRequest(place, self._shapes.get(shape), history, reserve)
