"""The facts of a trace, as every reader gives them and as the store and the native format keep them.

Nothing here is an opinion: sources, tiers and token counts are derived by the analyses, unless the trace declared them.
The field docstrings are published as the native format's JSON Schema.
"""

from collections.abc import Iterable
from datetime import UTC, datetime
from functools import cached_property
from typing import Annotated, Any, Literal, Self

from pydantic import AfterValidator, BaseModel, ConfigDict, Field, GetPydanticSchema, ValidationInfo, model_validator
from pydantic_core import core_schema

from inview.models.facts import runs
from inview.models.facts.run_trees import RunTree
from inview.models.facts.runs import Runs
from inview.models.facts.taxonomy import USUAL_ROLE, CutKind, Fidelity, Kind, Role, Rung, Source, Tier

MAIN = "main"
LARGEST_COUNT = 10**12


def _in_utc(time: datetime) -> datetime:
    try:
        return time.astimezone(UTC) if time.tzinfo else time.replace(tzinfo=UTC)
    except OverflowError:
        raise ValueError("the time is out of range") from None


def _runs_schema(_: Any, handler: Any) -> core_schema.CoreSchema:
    """Runs are read and written as pairs. A tree is kept as it is, since a copy would share nothing."""
    return core_schema.no_info_wrap_validator_function(
        lambda value, validate: value if isinstance(value, RunTree) else validate(value),
        handler(tuple[tuple[int, int], ...]),
        serialization=core_schema.plain_serializer_function_ser_schema(lambda value: tuple(value)),
    )


Count = Annotated[int, Field(ge=0, le=LARGEST_COUNT)]
Id = Annotated[str, Field(min_length=1)]
Time = Annotated[datetime, AfterValidator(_in_utc)]
Lines = tuple[tuple[Count, Count], ...]
Failure = Literal["identity", "resolution", "integrity", "access", "representation", "interpretability", "selection"]


class Fact(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid", use_attribute_docstrings=True)


class LoggedFact(Fact):
    file: str | None = None
    """The log that this was read from."""
    line: Count | None = None
    """Its line in that log, from 1."""


class Media(Fact):
    """Content that is not text. Its bytes are not kept."""

    type: str
    """A media type, such as image/png."""
    width: Count | None = None
    height: Count | None = None
    low_detail: bool = False
    """The request asked for the provider's cheap, fixed-size rendering."""


class Block(LoggedFact):
    """One occurrence of a text, with one origin."""

    id: Id
    kind: Kind
    """What the block is. The policy turns this into a source and a tier."""
    role: Role = Field(default_factory=lambda block: USUAL_ROLE.get(block.get("kind", ""), "user"))
    """The role that it was sent under. By default, the usual one for its kind."""
    text: str = ""
    """The text as the model got it. For a tool call, its arguments; for a tool definition, its JSON."""
    label: str | None = None
    """The harness's own name for this sort of block."""
    tool: str | None = None
    """The tool that is defined or called. A result takes it from its call."""
    call_id: str | None = None
    """Pairs a tool result with its call."""
    continues: bool = False
    """It is a further part of the same message or result as the block before it."""
    failed: bool = False
    """The tool reported an error."""
    opaque: bool = False
    """The model got content that the log does not show, such as encrypted reasoning or an image."""
    wrapped: bool = False
    """The harness sent it inside wrapper text that the log leaves out."""
    tagged: bool = False
    """Only a tag in its own text says what it is, so it is trusted no more than the message that carried it."""
    media: Media | None = None
    artifact: str | None = None
    """The file, URL or document whose content this block holds."""
    lines: Lines = ()
    """Which of the artifact's lines it holds, as inclusive pairs. Empty means all of them."""
    total_lines: Count | None = None
    author: str | None = None
    """The agent that wrote this task, report or summary."""
    source: Source | None = None
    """Declares the source, in place of the default policy."""
    tier: Tier | None = None
    """Declares the trust tier, in place of the default policy."""
    tokens: Count | None = None
    """Declares the size, in place of an estimate."""


class TokenCounts(Fact):
    input_tokens: Count | None = None
    """The whole input, cache reads and writes included."""
    cache_read_tokens: Count | None = None
    cache_write_tokens: Count | None = None
    cache_write_1h_tokens: Count | None = None
    """The part of the cache writes that is kept for an hour, at a higher price."""
    output_tokens: Count | None = None
    """The whole output, reasoning included."""
    reasoning_tokens: Count | None = None
    input_audio_tokens: Count | None = None
    """The part of the input that is audio, which has its own price."""
    output_audio_tokens: Count | None = None


class BilledPass(TokenCounts):
    """A further run of a model that was billed with a call."""

    kind: str
    """What it was for, such as advisor, compaction, or message for an earlier turn of a server-side tool loop."""
    model: str | None = None
    """By default, the call's own."""


class Usage(TokenCounts):
    """The provider's figures. What it did not report stays null. The input is that of one window."""

    passes: tuple[BilledPass, ...] | None = None
    """What was billed besides. None of their tokens are in the call's own counts."""
    provider: str | None = None
    """Who served the call, such as anthropic, aws.bedrock, azure or openrouter, or the address of its API."""
    service_tier: str | None = None
    """The provider's word for it, such as priority, flex or batch."""
    speed: str | None = None
    """The provider's word for it, such as fast."""
    region: str | None = None
    """Where the provider says that the model ran, such as us or global."""
    web_searches: Count | None = None
    """Searches of the web that the provider ran, each for a fee."""
    file_searches: Count | None = None
    """Searches of stored files that the provider ran, each for a fee."""


class Cut(Fact):
    """The log's own statement that content left the window before a call."""

    kind: CutKind
    trigger: str | None = None
    """What set it off, such as auto, manual or the name of a rule."""
    blocks: tuple[Id, ...] = ()
    """The blocks that left. Empty means whatever the parent's input had and this one lacks."""
    tokens: Count | None = None
    """Their size, for when the log does not hold them."""


class InvocationFacts(LoggedFact):
    id: Id
    agent: Id = MAIN
    model: str | None = None
    time: Time | None = None
    """Taken as UTC if it names no zone."""
    fidelity: Fidelity = "exact"
    unrecorded: tuple[Literal["system", "tools"], ...] = ()
    """Parts of the request that were sent and that the log leaves out."""
    usage: Usage = Usage()
    error: str | None = None
    """Why the call failed."""
    stop_reason: str | None = None
    window: Count | None = None
    """The context window, in tokens."""
    output_reserve: Count | None = None
    """The tokens set aside for the reply."""
    objective: tuple[Id, ...] = ()
    """The blocks that state the task."""
    cwd: str | None = None
    """The folder that this response's relative paths start from."""
    cuts: tuple[Cut, ...] = ()


class Invocation(InvocationFacts):
    """One model call. `input` and `output` hold positions in `Trace.blocks`."""

    parent: Id | None = None
    input: Annotated[Runs, GetPydanticSchema(_runs_schema)] = ()
    output: Annotated[Runs, GetPydanticSchema(_runs_schema)] = ()


class Agent(Fact):
    """One context window."""

    id: Id
    name: str | None = None
    parent: Id | None = None
    """The agent that started this one."""


class ReferenceEvent(LoggedFact):
    """An artifact reached a rung of the ladder, or failed at it."""

    artifact: Id
    rung: Rung
    invocation: Id
    """For rendered and admitted, the call whose input had it; otherwise the call whose response asked for it."""
    ok: bool = True
    block: Id | None = None
    """The block that named or carried it."""
    lines: Lines = ()
    total_lines: Count | None = None
    version: str | None = None
    representation: str | None = None
    sha256: str | None = None
    locator: str | None = None
    """Where the runtime found it, if that is not where its contract says."""
    candidates: tuple[str, ...] = ()
    """The objects that its name fitted, if there were several."""
    failure: Failure | None = None
    """The class of a failure, where the runtime or a person knows it. Selection means that the agent chose wrongly."""
    detail: str | None = None
    tokens: Count | None = None
    """What this step of the recovery cost."""


class Contract(LoggedFact):
    """The promise behind a pointer to externalised content."""

    pointer: Id
    """The address that the model is shown, such as artifact://incident/trace."""
    object: str | None = None
    """Which object the pointer stands for."""
    cue: str | None = None
    """The short description shown with the pointer."""
    representation: str | None = None
    """The form that is kept, such as raw log, record or summary."""
    version: str | None = None
    locator: str | None = None
    """Where it resolves now."""
    scope: tuple[str, ...] = ()
    """The agents that may reach it."""
    provenance: str | None = None
    """Where it came from."""
    horizon: Time | None = None
    """Until when it is kept."""
    sha256: str | None = None
    success: Literal["found", "bytes_match", "admitted"] | None = None
    """What counts as a recovery."""
    payload: Id | None = None
    """The block that holds the content, if the trace has it."""
    payload_tokens: Count | None = None
    write_tokens: Count | None = None
    """What it cost to write the copy and its cue."""


class TraceFacts(Fact):
    title: str | None = None
    description: str | None = None
    project: str | None = None
    """The folder or product that the agent worked in."""
    task: str | None = None
    """The id of the benchmark task or ticket that this was a run of."""
    outcome: str | None = None
    """How the run ended, in its producer's words."""
    reward: Annotated[float, Field(allow_inf_nan=False)] | None = None
    """The score that the run was given."""
    constructed: bool = False
    """The trace was made up, and records no real run."""
    warnings: tuple[str, ...] = ()
    """What its reader could not make sense of."""


class Trace(TraceFacts):
    """Agents, their calls in order, and every block once. A block that is in no input was logged but never sent."""

    id: Id
    format: str
    agents: tuple[Agent, ...]
    blocks: tuple[Block, ...]
    invocations: tuple[Invocation, ...]
    events: tuple[ReferenceEvent, ...] = ()
    contracts: tuple[Contract, ...] = ()

    @cached_property
    def block_numbers(self) -> dict[str, int]:
        return {block.id: number for number, block in enumerate(self.blocks)}

    @cached_property
    def step_numbers(self) -> dict[str, int]:
        return {call.id: step for step, call in enumerate(self.invocations, 1)}

    def numbers_of(self, ids: Iterable[str]) -> list[int]:
        """The positions of the blocks with these ids. An id that names no block is left out."""
        return [self.block_numbers[name] for name in ids if name in self.block_numbers]

    def of_kind(self, held: Runs, *kinds: Kind) -> list[int]:
        """The positions of those blocks in `held` that are of one of these kinds."""
        return [number for number in runs.members(held) if self.blocks[number].kind in kinds]

    @model_validator(mode="after")
    def _links_hold(self, info: ValidationInfo) -> Self:
        steps = self.step_numbers
        if len(self.block_numbers) < len(self.blocks) or len(steps) < len(self.invocations):
            raise ValueError("two blocks or two invocations share an id")
        agents = {agent.id for agent in self.agents}
        # The context may be this trace as it was before its log grew.
        checked: set[int] = set()
        if isinstance(info.context, Trace) and len(info.context.blocks) <= len(self.blocks):
            checked.update(map(id, info.context.invocations))
        for step, call in enumerate(self.invocations, 1):
            if call.agent not in agents:
                raise ValueError(f"invocation {call.id} belongs to no listed agent")
            if call.parent is not None and steps.get(call.parent, step) >= step:
                raise ValueError(f"the parent of invocation {call.id} is not an earlier one")
            if id(call) not in checked:
                self._check_blocks(call)
        return self

    def _check_blocks(self, call: Invocation) -> None:
        if not (runs.lie_within(call.input, len(self.blocks)) and runs.lie_within(call.output, len(self.blocks))):
            raise ValueError(f"invocation {call.id} names a block that is not there")
        if len(call.input) > 1:
            parents = self.invocations[self.step_numbers[call.parent] - 1].input if call.parent else ()
            if runs.has_repeat(call.input, parents):
                raise ValueError(f"invocation {call.id} holds a block twice")
