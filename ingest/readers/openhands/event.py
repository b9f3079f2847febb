"""What an event of either generation does to the model's view."""

from dataclasses import dataclass, field
from datetime import datetime

from inview.ingest.decoders.media import media
from inview.ingest.decoders.parts import Part
from inview.ingest.files.anomalies import Place
from inview.ingest.files.records import Json, as_text
from inview.models.facts.taxonomy import Kind, Role
from inview.models.facts.trace import Usage


@dataclass(slots=True)
class ResponseFacts:
    """The model call that an event came from."""

    id: str | None = None
    model: str | None = None
    usage: Usage = field(default_factory=Usage)
    stop_reason: str | None = None
    error: str | None = None
    presumed: bool = False
    """It is a call only if the metrics have one at this point."""


@dataclass(slots=True, eq=False)
class ViewEvent:
    """An event of either generation, decoded."""

    id: object
    place: Place
    time: datetime | None = None
    parent: str | None = None
    type: str = ""
    observed: bool = False
    """It is an observation, which a condenser may mask."""
    parts: list[Part] = field(default_factory=list)
    not_resent: tuple[Kind, ...] = ()
    """The kinds of part that the model wrote and is not sent again."""
    clipped: str = ""
    """The text that was cut out of it on its way to the model."""
    response: ResponseFacts | None = None
    continues: bool = False
    """It is a further action of the response before it."""
    pinned: bool = False
    forgets: frozenset[object] | None = None
    """For a condensation, the ids that leave. Its parts are the summary, which goes in at `offset`."""
    offset: int = 0
    url: str = ""
    cwd: str | None = None
    outcome: str | None = None
    delegate: str | None = None
    """The agent that takes over until one that `returns`."""
    returns: bool = False
    incomplete: bool = False
    """From here on the model was sent things that the log does not hold."""


def terminal_text(output: str, metadata: Json | None) -> str:
    """A command's output between the lines that the harness adds."""
    about = metadata or {}
    lines = [as_text(about.get("prefix")) + output + as_text(about.get("suffix"))]
    for key, title in (("working_dir", "Current working directory"), ("py_interpreter_path", "Python interpreter")):
        if about.get(key):
            lines.append(f"[{title}: {about[key]}]")
    if about.get("exit_code", -1) != -1:
        lines.append(f"[Command finished with exit code {about['exit_code']}]")
    return "\n".join(lines)


def images(urls: list[str] | None, kind: Kind, role: Role) -> list[Part]:
    return [Part(kind, role, opaque=True, media=media(url, "image")) for url in urls or () if url]
