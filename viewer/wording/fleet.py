"""Sentences about many traces."""

import re
from collections import defaultdict
from collections.abc import Callable, Sequence

from inview.ingest.store.fleet import Cohort, Fleet
from inview.ingest.store.library import StoredTrace
from inview.ingest.store.search import SearchHit, SearchResults
from inview.models.analyses.cost.idle import (
    IDLE_CALLS,
    LARGE,
    MARGINAL_SHARE,
    WORTH_BUILDING_SHARE,
    worth_of_externalising,
)
from inview.models.context.text.plurals import counted
from inview.viewer.wording.glossary import label_of
from inview.viewer.wording.masking import mask
from inview.viewer.wording.phrases import dollars, not_counting, snippet

EXTERNALISING_METHOD = (
    f"A payload is a tool result, file or report of {LARGE:,} tokens or more. It is idle when {IDLE_CALLS} or more "
    "calls in a row hold it and no response names its artifact or repeats two of its rare identifiers, and needed "
    "again when a later response does. The saving is what a pointer with a short cue would have spared, less one more "
    "whole call for each recovery and the cache that is lost, and only for payloads where that is a gain. "
    f"From {WORTH_BUILDING_SHARE:.0%} of the price (of all input, with no price) it is called worth "
    f"building, and from {MARGINAL_SHARE:.0%} "
    "marginal. It is hindsight, and misses use that repeats nothing, so expect less. "
    "A forked subagent or a resumed session repeats its parent's payloads."
)


def share(part: float, whole: float) -> str:
    fraction = part / whole if whole else 0
    return "<1%" if 0 < fraction < 0.01 else f"{fraction:.0%}"


def rounded(tokens: int) -> str:
    """A number of tokens, shortened from a million up."""
    for size, unit in ((10**12, "T"), (10**9, "B"), (10**6, "M")):
        if tokens >= size:
            return f"{tokens / size:,.1f}{unit}"
    return f"{tokens:,}"


def duration(seconds: float | None) -> str:
    if seconds is None:
        return "unknown"
    for size, unit in ((86400, "days"), (3600, "h"), (60, "min")):
        if seconds >= 2 * size:
            return f"{seconds / size:,.0f} {unit}"
    return f"{seconds:.0f} s"


def fleet_verdict(fleet: Fleet) -> str:
    totals = fleet.totals
    about = "~" if totals.reported_calls < totals.calls else ""
    price = "" if totals.price_usd is None else f" and cost {dollars(totals.price_usd)} at list prices"
    if price:
        price += not_counting(totals.unpriced_calls, totals.partly_priced_calls)
    tokens = rounded(totals.input_tokens - totals.repeated_tokens)
    sentences = [f"{counted(totals.traces, 'trace')} took {about}{tokens} input tokens{price}."]
    if totals.repeated_calls:
        sentences.append(
            f"That leaves out {counted(totals.repeated_calls, 'repeated call')} in resumed or forked sessions."
        )
    if fleet.sources:
        top = fleet.sources[0]
        sentences.append(
            f"The largest part is {label_of(top.name).lower()}, at {share(top.tokens, totals.input_tokens)}."
        )
    faulty = totals.traces_with_errors
    traces = counted(faulty, "trace") if faulty else "No trace"
    verb = "have" if faulty > 1 else "has"
    sentences.append(f"{traces} {verb} an error finding.")
    return " ".join(sentences)


def distinctions(library: Sequence[StoredTrace]) -> dict[str, str]:
    """By id, what tells a trace from the others with its title: its file's name, its time or its id."""
    by_title = defaultdict(list)
    for stored in library:
        by_title[stored.summary.title].append(stored)
    found: dict[str, str] = {}
    for twins in by_title.values():
        if len(twins) > 1:
            found |= _first_that_differs(twins)
    return found


def _first_that_differs(twins: list[StoredTrace]) -> dict[str, str]:
    marks: list[Callable[[StoredTrace], str]] = [
        lambda stored: _end_of_path(stored.file or stored.path, 1),
        lambda stored: f"{stored.summary.started:%Y-%m-%d %H:%M:%S}" if stored.summary.started else "",
        lambda stored: _end_of_path(stored.path, 2),
        lambda stored: stored.summary.id[:13],
    ]
    for mark in marks:
        marked = {stored.summary.id: mark(stored) for stored in twins}
        if all(marked.values()) and len(set(marked.values())) == len(twins):
            return marked
    return {stored.summary.id: stored.summary.id for stored in twins}


def _end_of_path(path: str, parts: int) -> str:
    end = mask("/".join(re.split(r"[\\/]", path)[-parts:]))
    return end if len(end) <= 48 else f"{end[:30]}…{end[-17:]}"


def unique_titles(library: Sequence[StoredTrace]) -> dict[str, str]:
    """By id, a masked title that no other trace has."""
    marks = distinctions(library)
    titles = {stored.summary.id: mask(stored.summary.title) for stored in library}
    titles |= {trace_id: f"{titles[trace_id]} ({mark})" for trace_id, mark in marks.items()}
    if len(set(titles.values())) == len(titles):
        return titles
    # Masking has made two titles alike.
    return {trace_id: f"{title} ({trace_id})" for trace_id, title in titles.items()}


def trace_price(stored: StoredTrace) -> str:
    if stored.price_usd is None:
        return "no price"
    return dollars(stored.price_usd) if stored.wholly_priced else f"{dollars(stored.price_usd)} or more"


def trace_outcome(stored: StoredTrace) -> str:
    """How the run ended, as far as its log says. Empty if it does not."""
    parts = [snippet(stored.outcome or "", 40)]
    if stored.reward is not None:
        parts.append(f"reward {stored.reward:g}")
    return ", ".join(filter(None, parts))


def cohort_price(cohort: Cohort) -> str:
    if cohort.price_usd is None:
        return dollars(None)
    return dollars(cohort.price_usd) + not_counting(cohort.unpriced_calls, cohort.partly_priced_calls)


def externalising_verdict(fleet: Fleet) -> str:
    payloads = fleet.payloads
    whole = fleet.totals.input_tokens
    if not payloads["idle"].count:
        return "Nothing here calls for it: no large payload sat idle in the recorded input."
    saving = payloads["pays"].tokens
    answer = worth_of_externalising(saving, whole)
    saved = f"{share(saving, whole)} of all input"
    money, price = fleet.totals.externalising_usd, fleet.totals.price_usd
    if money is not None and price:
        answer = worth_of_externalising(money, price)
        saved += f", and {dollars(money)} of {dollars(price)} once the cache is paid for"
    return (
        f"{answer.capitalize()}: in hindsight it would have saved {saved}. "
        f"Idle payloads were {share(payloads['idle'].tokens, whole)} of the input, and those that were needed again, "
        f"which simple pruning would lose, {share(payloads['needed again'].tokens, whole)}."
    )


def search_verdict(found: SearchResults) -> str:
    searched = counted(found.searched, "trace")
    if found.in_input:
        more = f", and only in the log of {found.only_in_log:,} more" if found.only_in_log else ""
        return f"The text was in a call's input in {found.in_input:,} of {searched}{more}."
    if found.only_in_log:
        return f"The text is in the log of {found.only_in_log:,} of {searched}, but in no call's recorded input."
    return f"The text is not in what {searched} recorded."


def hit_place(hit: SearchHit) -> str:
    if not hit.in_input:
        return f"only in the log, at step {hit.step}"
    last = "" if hit.last_step == hit.step else f", last at {hit.last_step}"
    return f"in the input, first at step {hit.step}{last}"
