"""How the viewer was started, for the pages that depend on it."""

from dataclasses import dataclass, field

from inview.ingest.live.background import BackgroundLoad
from inview.ingest.store.library import Store
from inview.models.rules.policy import Policy
from inview.viewer.wording.masking import is_on


@dataclass(frozen=True)
class Site:
    store: Store
    policy: Policy | None = None
    shared: bool = False
    """Whether other people can visit. If so, no page may read the machine's disk for them."""
    following: bool = False
    receiving: bool = False
    masked: bool = field(default_factory=is_on)
    """Whether pages open with secrets masked. By default, as the command that serves them has it."""
    loading: BackgroundLoad | None = None
    """The load that was still under way when the viewer opened."""

    @property
    def live(self) -> bool:
        return self.following or self.receiving
