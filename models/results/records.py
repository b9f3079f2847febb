"""The plain records that a `Result` gives. A block is named by its id, and a call by its step."""

from dataclasses import dataclass, field

from inview.models.analyses.cost.money import total_of_bills
from inview.models.analyses.origins.tracing import ValueOrigin
from inview.models.results import tables
from inview.models.results.analysis import Analysis


@dataclass(frozen=True)
class BlockDetails:
    id: str
    kind: str
    role: str
    source: str
    tier: str
    tokens: int | None
    first_step: int | None
    """The first call whose input held it. None if none did."""
    last_step: int | None
    file: str | None
    line: int | None
    text: str = field(repr=False)


@dataclass(frozen=True)
class PruningRecord:
    step: int
    """The first call without the content."""
    agent: str
    kind: str
    basis: str
    trigger: str | None
    tokens: int | None
    blocks: tuple[str, ...] = field(repr=False)
    replaced_by: tuple[str, ...] = field(repr=False)


@dataclass(frozen=True)
class ReferenceRecord:
    artifact: str
    agent: str
    state: str
    """The highest rung reached."""
    lines: tuple[tuple[int, int], ...]
    total_lines: int | None
    first_step: int
    last_resident_step: int | None


@dataclass(frozen=True)
class OriginRecord:
    text: str
    kind: str
    step: int
    block: str | None
    """The reply or tool call that has the value. None if this step did not write it."""
    origin: str
    """One of copied, relayed, derived, new and unknown."""
    holder: str | None
    """The block of the input that holds it, or, for `unknown`, that cannot be read."""
    began: str | None
    """For a value that was not copied, the earliest block that had it."""
    working: str | None
    """The arithmetic that gives it."""


@dataclass(frozen=True)
class CostRecord:
    price_usd: float | None
    """At list prices, for the calls that have one. None if none has."""
    unpriced_calls: int
    partly_priced_calls: int
    price_usd_by_step: dict[int, float | None] = field(repr=False)
    tokens_by_tool: dict[str, int] = field(repr=False)
    """Each tool's schema, arguments and results, summed over all calls' inputs."""


def block_records(analysis: Analysis) -> tuple[BlockDetails, ...]:
    return tuple(
        BlockDetails(
            **tables.attributes(block, "id kind role file line text"),
            **tables.select(row, ("source", "tier", "tokens", "first_step", "last_step")),
        )
        for block, row in zip(analysis.trace.blocks, tables.label_rows(analysis), strict=True)
    )


def pruning_records(analysis: Analysis) -> tuple[PruningRecord, ...]:
    blocks = analysis.trace.blocks
    return tuple(
        PruningRecord(
            **tables.attributes(cut, "step agent kind basis trigger tokens"),
            blocks=tuple(blocks[number].id for number in cut.blocks),
            replaced_by=tuple(blocks[number].id for number in cut.replaced_by),
        )
        for cut in analysis.pruning
    )


def reference_records(analysis: Analysis) -> tuple[ReferenceRecord, ...]:
    names = "artifact agent state lines total_lines first_step last_resident_step"
    return tuple(ReferenceRecord(**tables.attributes(reference, names)) for reference in analysis.references)


def origin_record(analysis: Analysis, origin: ValueOrigin) -> OriginRecord:
    def block_id(number: int | None) -> str | None:
        return None if number is None else analysis.trace.blocks[number].id

    return OriginRecord(
        text=origin.value.text,
        kind=origin.value.kind,
        step=origin.step.number,
        block=block_id(origin.block),
        origin=origin.origin,
        holder=block_id(origin.holder),
        began=block_id(origin.began),
        working=origin.working,
    )


def cost_record(analysis: Analysis) -> CostRecord:
    total = total_of_bills(analysis.bills)
    return CostRecord(
        price_usd=total.dollars,
        unpriced_calls=total.unpriced_calls,
        partly_priced_calls=total.partly_priced_calls,
        price_usd_by_step={bill.step.number: bill.dollars for bill in analysis.bills},
        tokens_by_tool={tool.name: tool.carried for tool in analysis.tools},
    )
