"""How the viewer was started, for the pages that depend on it."""

from dataclasses import dataclass

from inview.ingest.store.library import Store
from inview.models.rules.policy import Policy


@dataclass(frozen=True)
class Site:
    store: Store
    policy: Policy | None = None
    shared: bool = False
    """Whether other people can visit. If so, no page may read the machine's disk for them."""
    following: bool = False
    receiving: bool = False

    @property
    def live(self) -> bool:
        return self.following or self.receiving
