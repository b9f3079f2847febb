"""An analysis as rows of plain values.

Each row is defined here once. The store, the exported tables and the JSON take their columns from it, and add what
only they have. The JSON prints its rows as they are, so a key here is never renamed or removed.
"""

from collections import Counter
from collections.abc import Iterable, Iterator
from typing import Any

from inview.models.analyses.cost.advice import externalising_dollars
from inview.models.analyses.cost.carried import artifact_costs, large_payloads
from inview.models.analyses.cost.money import Bill, total_of_bills
from inview.models.analyses.origins.tracing import ValueOrigin
from inview.models.context.memory import carried_map
from inview.models.context.steps import Step
from inview.models.results.analysis import Analysis

Row = dict[str, Any]


def select(row: Row, columns: Iterable[str]) -> Row:
    return {name: row[name] for name in columns}


def without(row: Row, *columns: str) -> Row:
    return {name: value for name, value in row.items() if name not in columns}


def renamed(row: Row, **new_names: str) -> Row:
    return {new_names.get(name, name): value for name, value in row.items()}


def attributes(record: object, names: str) -> Row:
    """A row of the record's attributes. `names` has spaces between them."""
    return {name: getattr(record, name) for name in names.split()}


def step_rows(analysis: Analysis) -> Iterator[Row]:
    for step, bill in zip(analysis.steps, analysis.bills, strict=True):
        yield {
            "step": step.number,
            **price_columns(bill),
            **attributes(step.call, "id agent parent model time fidelity error"),
            **attributes(step, "reported_tokens estimated_tokens unrecorded_tokens"),
            **attributes(step.call.usage, "cache_read_tokens cache_write_tokens output_tokens"),
        }


def price_columns(bill: Bill) -> Row:
    return {"price_usd": bill.dollars, "unpriced": ", ".join(bill.unpriced) or None}


def budget_rows(analysis: Analysis) -> Iterator[Row]:
    """One row for each step."""
    names = "window output_reserve tool_definitions rules objective unrecorded_overhead allocatable"
    return (attributes(budget, names) for budget in analysis.budgets)


def composition_rows(analysis: Analysis) -> Iterator[Row]:
    """The recorded tokens of each step, by source and tier."""
    return (row for step in analysis.steps for row in composition_of(step))


def composition_of(step: Step) -> Iterator[Row]:
    for (source, tier), tokens in step.tokens.items():
        yield {"step": step.number, "agent": step.call.agent, "source": source, "tier": tier, "tokens": tokens}


def pruning_rows(analysis: Analysis) -> Iterator[Row]:
    return (attributes(cut, "step agent kind basis trigger tokens") for cut in analysis.pruning)


def ledger_rows(analysis: Analysis) -> Iterator[Row]:
    names = "artifact agent state lines total_lines first_step last_resident_step uncertain_from"
    return (attributes(reference, names) for reference in analysis.references)


def finding_rows(analysis: Analysis) -> Iterator[Row]:
    names = "id rule severity step invocation agent artifact source quote message count"
    return (attributes(finding, names) for finding in analysis.findings)


def claim_rows(analysis: Analysis) -> Iterator[Row]:
    for judgement in analysis.judgements:
        yield {
            "step": judgement.step.number,
            "agent": judgement.step.call.agent,
            "sentence": judgement.claim.sentence,
            **attributes(judgement, "artifact verdict reason"),
        }


def origin_rows(analysis: Analysis) -> Iterator[Row]:
    # An origin is the same object as in the last analysis only if all that its row shows is unchanged.
    return iter(carried_map(origin_row, analysis, analysis.origins))


def origin_row(analysis: Analysis, origin: ValueOrigin) -> Row:
    blocks = analysis.trace.blocks
    value, holder, began = origin.value, origin.holder, origin.began
    label = None if holder is None else analysis.labels[holder]
    return {
        "step": origin.step.number,
        "agent": origin.step.call.agent,
        "block_id": None if origin.block is None else blocks[origin.block].id,
        "argument": value.argument,
        "value": value.text,
        "kind": value.kind,
        "origin": origin.origin,
        "holder_id": None if holder is None else blocks[holder].id,
        "source": label.source if label else None,
        "tier": label.tier if label else None,
        "began_id": None if began is None else blocks[began].id,
        "began_step": None if began is None else analysis.first_step_by_block[began].number,
        "made_up": origin.made_up,
        "working": origin.working,
    }


def tool_call_rows(analysis: Analysis) -> Iterator[Row]:
    blocks = analysis.trace.blocks
    for number, outcome in analysis.outcomes.items():
        if step := analysis.first_step_by_block.get(number):
            call = analysis.tool_calls[number]
            yield {
                "step": step.number,
                "agent": step.call.agent,
                "block_id": blocks[number].id,
                "tool": call.tool,
                "outcome": outcome,
                "result_id": blocks[call.results[0]].id if call.results else None,
            }


def tool_rows(analysis: Analysis) -> Iterator[Row]:
    return (attributes(tool, "name server calls schema arguments results carried") for tool in analysis.tools)


def label_rows(analysis: Analysis) -> Iterator[Row]:
    """One row for each block: how it was classified, its size, and the steps whose input held it."""
    first_held: dict[int, int] = {}
    last_held: dict[int, int] = {}
    for agent in analysis.trace.agents:
        for number in analysis.residency.blocks(agent.id):
            stays = analysis.residency.stays(agent.id, number)
            first, last = stays[0][0], stays[-1][1]
            if number in first_held:
                first, last = min(first, first_held[number]), max(last, last_held[number])
            first_held[number], last_held[number] = first, last
    # A block that no call wrote or held keeps the near step of the block before it.
    near_step = 1
    for number, label in enumerate(analysis.labels):
        tokens = None
        if step := analysis.first_step_by_block.get(number):
            near_step = step.number
            tokens = analysis.estimator.size(number, step.profile)
        yield {
            "block": number,
            "source": label.source,
            "tier": label.tier,
            "rule": label.rule,
            "decided_by": label.decided_by,
            "tokens": tokens,
            "first_step": first_held.get(number),
            "last_step": last_held.get(number),
            "near_step": near_step,
        }


def totals_row(analysis: Analysis) -> Row:
    gaps = [step.unrecorded_tokens for step in analysis.steps if step.unrecorded_tokens is not None]
    price = total_of_bills(analysis.bills)
    return {
        "input_tokens": sum(step.input_tokens for step in analysis.steps),
        "reported_calls": len(gaps),
        "unrecorded_tokens": sum(gap for gap in gaps if gap > 0) if gaps else None,
        "overestimated_tokens": -sum(gap for gap in gaps if gap < 0) if gaps else None,
        "priced_calls": len(analysis.bills) - price.unpriced_calls,
        "price_usd": price.dollars,
        "partly_priced_calls": price.partly_priced_calls,
        "externalising_usd": externalising_dollars(analysis, analysis.idle),
    }


def source_total_rows(analysis: Analysis) -> Iterator[Row]:
    totals = Counter[str]()
    for step in analysis.steps:
        for (source, _), tokens in step.tokens.items():
            totals[source] += tokens
    return ({"source": source, "tokens": tokens} for source, tokens in totals.items() if tokens)


def artifact_cost_rows(analysis: Analysis) -> Iterator[Row]:
    for cost in artifact_costs(analysis):
        row = {"artifact": cost.artifact, "carried": cost.carried, "deliveries": len(cost.blocks)}
        yield row | link_columns(analysis, cost.blocks)


def large_payload_rows(analysis: Analysis) -> Iterator[Row]:
    names = (
        "block agent artifact digest tokens resident_calls resident_seconds stayed idle_calls needed_again net_saving"
    )
    for payload in large_payloads(analysis, analysis.idle):
        yield attributes(payload, names) | link_columns(analysis, [payload.block])


def link_columns(analysis: Analysis, blocks: list[int]) -> Row:
    """The columns that a link needs, to lead to where the largest of the blocks first appears."""
    number = max(blocks, key=analysis.size)
    step = analysis.first_step_by_block[number]
    return {"step": step.number, "invocation": step.call.id, "block_id": analysis.trace.blocks[number].id}
