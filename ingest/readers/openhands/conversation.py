"""One conversation as it was saved, and what is said about it outside its events."""

from dataclasses import dataclass, field
from typing import Any

from inview.ingest.assembly.episodes import as_reward
from inview.ingest.files.anomalies import Anomalies, Place
from inview.ingest.files.documents import member, text_at
from inview.ingest.files.records import Json, as_text

_SCORES = (
    ("report", "resolved"),
    ("test_result", "report", "resolved"),
    ("test_result", "resolved"),
    ("test_result", "score"),
    ("test_result", "success"),
    ("test_result", "result"),
)


@dataclass
class SavedConversation:
    anomalies: Anomalies
    state: Json = field(default_factory=dict)
    """The SDK's saved state, or the evaluation's record of the run."""
    events: list[tuple[Json, Place]] = field(default_factory=list)

    def get(self, *path: str) -> Any:
        return member(self.state, *path)

    def text(self, *path: str) -> str | None:
        return text_at(self.state, *path)

    def setting(self, name: str) -> Any:
        """A setting of the agent's model."""
        for path in (("agent", "llm"), ("metadata", "llm_config"), ("metadata", "llm")):
            if value := self.get(*path, name):
                return value
        return None

    def limit(self, name: str) -> int | None:
        value = self.setting(name)
        return value if type(value) is int and value < 10**12 else None

    @property
    def model(self) -> str | None:
        return as_text(self.setting("model")) or self.text("llm_model")

    @property
    def reward(self) -> float | None:
        scores = (self.get(*path) for path in _SCORES)
        return next((reward for reward in map(as_reward, scores) if reward is not None), None)

    def adopt_updates(self) -> None:
        """Adds the state that a remote conversation sends as events. A saved state is later, so it wins."""
        sent: Json = {}
        for event, _ in self.events:
            key = event.get("key")
            if event.get("kind") == "ConversationStateUpdateEvent" and isinstance(key, str):
                value = event.get("value")
                sent |= value if key == "full_state" and isinstance(value, dict) else {key: value}
        self.state = sent | self.state
