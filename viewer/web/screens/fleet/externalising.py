"""Whether externalising is worth building: how long large payloads stay, and how often they recur."""

from inview.ingest.store.fleet import Fleet
from inview.ingest.store.scope import Scope
from inview.viewer.report.markup import dim, join, table, tag
from inview.viewer.web.screens.fleet.facets import PAYLOADS, RECURRENCES, row_link
from inview.viewer.web.widgets import layout
from inview.viewer.wording import fleet as words
from inview.viewer.wording.fleet import duration, rounded, share

_TOKEN_MEANINGS = {"large": "carried", "pays": "saved, net"}


def show_externalising(fleet: Fleet, scope: Scope) -> None:
    layout.section(
        "Is externalising worth building?",
        "To externalise is to move a large result out of the context and leave a pointer that can bring it back.",
    )
    layout.callout(words.externalising_verdict(fleet))
    if fleet.payloads["large"].count:
        _lifetimes(fleet, scope)
        _recurrences(fleet, scope)
    layout.hint(tag("b", "Method. "), words.EXTERNALISING_METHOD)


def _lifetimes(fleet: Fleet, scope: Scope) -> None:
    rows = []
    for name, label in PAYLOADS.items():
        payloads = fleet.payloads[name]
        if not payloads.count:
            continue
        rows.append(
            (
                row_link(label, scope, "payload", name),
                f"{payloads.count:,}",
                f"{payloads.traces:,}",
                join([f"~{rounded(payloads.tokens)} ", dim(_TOKEN_MEANINGS.get(name, "carried idle"))]),
                share(payloads.tokens, fleet.totals.input_tokens),
                f"{payloads.median_calls:,} / {payloads.long_calls:,}",
                duration(payloads.median_seconds),
                share(payloads.stayed, payloads.count),
            )
        )
    caption = (
        "Calls held is the median and the 90th percentile, and time held the median. To the end is the share "
        "that its agent's last call still held."
    )
    again = fleet.payloads["needed again"]
    if again.count:
        caption += f" One that was needed again came back {again.returns / again.count:,.1f} times on average."
    headers = [">Payloads", ">Traces", ">Tokens", ">Of input", ">Calls held", ">Time held", ">To the end"]
    layout.show(table(["How long they live", *headers], rows), tag("p", caption, cls="dim"))


def _recurrences(fleet: Fleet, scope: Scope) -> None:
    rows = []
    for name, label in RECURRENCES.items():
        recurring = fleet.recurrences[name]
        rows.append(
            (
                row_link(label, scope, "payload", name) if recurring.count else label,
                f"{recurring.count:,}",
                share(recurring.count, fleet.payloads["large"].count),
                f"{recurring.count / recurring.distinct:,.1f}" if recurring.distinct else "",
                share(recurring.tokens, fleet.totals.input_tokens),
            )
        )
    layout.show(table(["How often they recur", ">Payloads", ">Of all", ">Times each", ">Of input"], rows))
