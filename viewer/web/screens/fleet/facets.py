"""The traces behind one row of the Fleet page. A facet is the kind of row: a source, a rule, a tool and so on."""

from typing import NamedTuple

from markupsafe import Markup

from inview.ingest.store.fleet import traces_behind
from inview.ingest.store.library import Store
from inview.ingest.store.scope import Scope
from inview.models.context.text.plurals import counted
from inview.models.rules.registry import RULES
from inview.viewer.report.markup import dim, link, tag
from inview.viewer.web.screens.fleet.members import show_members
from inview.viewer.web.widgets import layout
from inview.viewer.web.widgets.scoping import scope_url, show_filters
from inview.viewer.web.widgets.tagging import show_tagging_outcome
from inview.viewer.wording.glossary import label_of
from inview.viewer.wording.masking import mask


class FacetLabels(NamedTuple):
    title: str
    count_header: str
    tokens_header: str | None


FACETS = {
    "source": FacetLabels("Source", "Calls", "Tokens"),
    "rule": FacetLabels("Finding", "Findings", None),
    "tool": FacetLabels("Tool", "Uses", "Carried"),
    "file": FacetLabels("File", "Deliveries", "Carried"),
    "outcome": FacetLabels("Outcome", "Calls", "Input"),
    "payload": FacetLabels("Payloads", "Payloads", "Tokens"),
}
CARRIED = "Carried is a block's tokens times the calls that held it."
PAYLOADS = {
    "large": "All large payloads",
    "idle": "Sat idle",
    "needed again": "Sat idle, then needed again",
    "never needed again": "Sat idle, never needed again",
    "pays": "Would have paid to externalise",
}
RECURRENCES = {
    "text within": "The same text, again in one trace",
    "text across": "The same text, in several traces",
    "file within": "The same file, again in one trace",
    "file across": "The same file, in several traces of a project",
}


def row_link(text: object, scope: Scope, facet: str, name: str, within: str = "") -> Markup:
    """A link to the traces behind a row. `within` is a file's project."""
    # The link's address would give away what the mask hides.
    if mask(name) != name or mask(within) != within:
        return tag("span", text)
    return link(text, scope_url("fleet", scope, by=facet, name=name, **{"in": within}))


def show_traces_behind(store: Store, scope: Scope, facet: str, name: str, within: str) -> None:
    members = traces_behind(store.path, scope, facet, name, within)
    labels = FACETS[facet]
    subject = (PAYLOADS | RECURRENCES).get(name, name) if facet == "payload" else name
    if facet == "source":
        subject = label_of(name)
    elif facet == "rule" and name in RULES:
        subject = RULES[name].title
    project = f" in {within}" if within else ""
    layout.verdict(f"{labels.title}: ", tag("b", subject), f"{project} ({counted(len(members), 'trace')}).")
    show_filters(store, scope)
    advice = ""
    if facet == "rule" and name in RULES:
        advice = f" · {RULES[name].advice}"
    elif labels.tokens_header == "Carried":
        advice = f" · {CARRIED}"
    layout.show(link("Back to the fleet", scope_url("fleet", scope)), dim(advice))
    if members:
        show_members(store, members, labels.count_header, labels.tokens_header, page_size=25)
    else:
        show_tagging_outcome()
