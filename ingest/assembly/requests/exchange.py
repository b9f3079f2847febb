"""One call as a log recorded it."""

from dataclasses import dataclass
from datetime import datetime

from inview.ingest.decoders.responses import Response
from inview.ingest.files.records import Json


@dataclass(frozen=True, slots=True)
class Exchange:
    body: Json
    response: Response
    time: datetime | None
    compacts: bool = False
    """It is a call to the endpoint that compacts a conversation."""
    id: str | None = None
    """The invocation's id, where the response's would not be stable."""
