"""What each subject read."""

from inview.models.context.ledger import Reference, Standing
from inview.models.results.comparison.subjects import Subject

# The most that an agent can have had of an artifact comes first.
_ORDER: tuple[Standing, ...] = ("whole", "part", "uncertain", "out of date", "digest", "evicted", "asked for")


def read_by(subject: Subject) -> dict[str, Standing]:
    """For a trace, the most that any agent ever had of each artifact; for a step, what it had then."""
    found: dict[str, Standing] = {}
    for reference in subject.analysis.references:
        standing = _standing(subject, reference)
        if standing and standing in _ORDER:
            found[reference.artifact] = min(standing, found.get(reference.artifact, standing), key=_ORDER.index)
    return found


def _standing(subject: Subject, reference: Reference) -> Standing | None:
    if step := subject.step:
        spans = reference.spans(step.number) if reference.agent == step.call.agent else []
        return spans[-1][2] if spans else None
    if reference.admitted:
        return "whole" if reference.seen_whole else "part"
    if any(entry.delivery and entry.delivery.extent == "digest" for entry in reference.history):
        return "digest"
    return None if reference.state == "rendered" else "asked for"
