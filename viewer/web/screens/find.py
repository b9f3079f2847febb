"""Find text: which stored traces hold this text, and was a model given it?"""

from markupsafe import Markup

from inview.ingest.store.library import Store
from inview.ingest.store.scope import Scope
from inview.ingest.store.search import AROUND, SearchHit, search_store
from inview.models.context.text.plurals import counted
from inview.viewer.report.markup import badge, dim, join, link, tag
from inview.viewer.web.state.site import Site
from inview.viewer.web.state.urls import page_url
from inview.viewer.web.widgets import controls, layout
from inview.viewer.web.widgets.scoping import has_traces, scope_from_url, scope_url, show_filters, trace_url
from inview.viewer.wording import fleet as words
from inview.viewer.wording import palette
from inview.viewer.wording.stored_secrets import masked_hits

_MOST_LISTED = 500
_TERMS = (
    "In the input means that a call was given the text. Only in the log means that no call's recorded input held it: "
    "a last reply, say, or raw output that was cut before it was sent. What a log leaves out cannot be searched."
)


def show(site: Site) -> None:
    store = site.store
    if not has_traces(store, "This page finds a text in all of them."):
        return
    text, ignore_case = controls.search_form("Which traces hold this text?", "Find")
    scope = scope_from_url()
    show_filters(store, scope)
    if not text.strip():
        layout.hint(f"Type a literal text to look for. {_TERMS}")
        return
    found = search_store(store.path, text, scope, ignore_case=ignore_case, most=_MOST_LISTED)
    layout.verdict(words.search_verdict(found))
    if found.hits:
        layout.hint(_TERMS)
    else:
        _offer_near_miss(store, text, scope, ignore_case)
    if found.in_input + found.only_in_log > len(found.hits):
        layout.callout(f"The first {_MOST_LISTED} are listed. Narrow the filters, or use inview search --json.")
    for hit in masked_hits(store, found.hits[controls.paged(len(found.hits), 20, "hits")]):
        layout.show(*_description(hit, text, ignore_case))


def _offer_near_miss(store: Store, text: str, scope: Scope, ignore_case: bool) -> None:
    """Says so if the text is there but for its case, or for white space that was pasted with it."""
    tidied = " ".join(text.split())
    tries = [(text, True, "case"), (tidied, ignore_case, "white space"), (tidied, True, "case and white space")]
    for sought, any_case, differs_in in tries:
        if (sought, any_case) == (text, ignore_case):
            continue
        found = search_store(store.path, sought, scope, ignore_case=any_case, most=0)
        if count := found.in_input + found.only_in_log:
            url = scope_url("find", scope, text=sought, case="any" if any_case else None)
            where = link(counted(count, "trace"), url)
            layout.callout(join([f"A text that differs only in {differs_in} is in ", where, "."]), "warning")
            return
    layout.hint("Try a shorter text, or clear a filter.")


def _description(hit: SearchHit, sought: str, ignore_case: bool) -> list[Markup]:
    tone = palette.STANDINGS["whole"] if hit.in_input else palette.SEVERITIES["warning"]
    title = link(tag("b", hit.title), trace_url(hit.id, hit.invocation, hit.block))
    facts = [hit.format]
    if hit.started:
        facts.append(f"{hit.started:%Y-%m-%d}")
    kind = hit.kind.replace("_", " ")
    if hit.blocks > 1:
        kind += f" and {counted(hit.blocks - 1, 'more block')}"
    facts.append(kind)
    url = page_url("search", trace=hit.id, text=sought, case="any" if ignore_case else None)
    steps = link("every match and step", url)
    return [
        tag("div", title, " ", badge(words.hit_place(hit), tone)),
        dim(*(f"{fact} · " for fact in facts), steps),
        _excerpt(hit),
    ]


def _excerpt(hit: SearchHit) -> Markup:
    """The match, with up to two lines on each side. An ellipsis shows where the store cut a line."""
    before = "\n".join(hit.before.split("\n")[-2:])
    after = "\n".join(hit.after.split("\n")[:2])
    opening = "…" if len(before) >= AROUND else ""
    closing = "…" if len(after) >= AROUND else ""
    return tag("pre", tag("span", opening, before.lstrip(), tag("mark", hit.match), after, closing))
