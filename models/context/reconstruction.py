"""What each call held, what left, and what was delivered. Every judgement of a trace stands on this.

Each part is worked out when it is first asked for, so a search pays for no audit.
"""

from collections import Counter, defaultdict
from dataclasses import dataclass, field
from functools import cached_property

from inview.models.context.bookkeeping import build_ledger
from inview.models.context.budget import Budget, build_budgets
from inview.models.context.carrying import StepSources, Timeline, timeline_from, with_earlier_calls
from inview.models.context.classification import Label, classify
from inview.models.context.deliveries.delivery import Delivery
from inview.models.context.deliveries.find import find_deliveries
from inview.models.context.departures import Departure, pruning_log
from inview.models.context.ledger import Reference
from inview.models.context.residency import Residency
from inview.models.context.steps import Step
from inview.models.context.tokens.estimator import Estimator
from inview.models.context.tools.calls import ToolCall, pair_tool_calls
from inview.models.context.tools.outcomes import CallOutcome, call_outcomes
from inview.models.facts import runs
from inview.models.facts.taxonomy import SOURCES, Source
from inview.models.facts.trace import Trace
from inview.models.rules.policy import Policy


@dataclass(frozen=True, eq=False)
class Reconstruction:
    trace: Trace
    policy: Policy = field(default_factory=Policy)
    """The user's own, which is laid over the defaults."""
    window: int | None = None
    output_reserve: int | None = None

    @cached_property
    def tool_calls(self) -> dict[int, ToolCall]:
        return with_earlier_calls(self.trace, pair_tool_calls(self.trace, self.policy))

    @cached_property
    def outcomes(self) -> dict[int, CallOutcome]:
        return call_outcomes(self.trace, self.tool_calls)

    @cached_property
    def deliveries(self) -> list[Delivery]:
        return find_deliveries(self.trace, self.tool_calls)

    @cached_property
    def labels(self) -> list[Label]:
        return classify(self.trace, self.policy, self.tool_calls, self.deliveries)

    @cached_property
    def estimator(self) -> Estimator:
        return Estimator(self.trace)

    @cached_property
    def timeline(self) -> Timeline:
        sources = StepSources(self.trace, self.policy, self.tool_calls, self.deliveries, self.labels, self.estimator)
        return timeline_from(sources)

    @cached_property
    def steps(self) -> list[Step]:
        return self.timeline.steps

    @cached_property
    def peak(self) -> Step:
        return max(self.steps, key=lambda step: step.input_tokens)

    @cached_property
    def residency(self) -> Residency:
        return Residency(self.steps)

    @cached_property
    def budgets(self) -> list[Budget]:
        return build_budgets(self.trace, self.steps, self.estimator, self.window, self.output_reserve)

    @cached_property
    def pruning(self) -> list[Departure]:
        return pruning_log(self.trace, self.steps, self.estimator)

    @cached_property
    def cuts(self) -> list[Departure]:
        """The departures that a person needs to know of."""
        return [departure for departure in self.pruning if not departure.routine]

    @cached_property
    def references(self) -> list[Reference]:
        ledger = build_ledger(self.trace, self.steps, self.deliveries, self.residency)
        for reference in ledger:
            reference.falls = self._falls[reference.agent]
        return ledger

    @cached_property
    def first_step_by_block(self) -> dict[int, Step]:
        """For each block, the step that wrote it, or else the first that held it."""
        return {
            number: step for step in reversed(self.steps) for number in runs.members(step.entered + step.call.output)
        }

    def words_to_user(self, number: int) -> str:
        """What a block tells the user: a reply's text, or an answer given through a tool. Empty for any other."""
        block = self.trace.blocks[number]
        if block.kind == "tool_call":
            return self.tool_calls[number].answer
        return block.text if block.kind == "reply" else ""

    def size(self, number: int, step: Step | None = None) -> int:
        """A block's tokens at a step, or else where it first appears. An unknown size adds nothing to a total."""
        step = step or self.first_step_by_block.get(number)
        if step is None:
            return 0
        return self.estimator.size(number, step.profile) or 0

    def by_source(self, cut: Departure) -> dict[Source, int]:
        """The tokens that a cut took from each source."""
        step = self.steps[cut.step - 1]
        totals = Counter[Source]()
        for number in cut.blocks:
            totals[self.labels[number].source] += self.size(number, step.parent or step)
        return {source: totals[source] for source in SOURCES if totals[source]}

    def unexplained_fall(self, step: Step) -> int | None:
        """The agent's latest unexplained fall up to this step. What entered before it may be gone."""
        return next((fall for fall in reversed(self._falls[step.call.agent]) if fall <= step.number), None)

    def doubted_since(self, step: Step, number: int) -> int | None:
        """For a block of a step's input, the first unexplained fall that may have removed it. None if there is none."""
        arrival = self.residency.arrival(step, number) or step.number
        return next((fall for fall in self._falls[step.call.agent] if arrival < fall <= step.number), None)

    @cached_property
    def _falls(self) -> dict[str, list[int]]:
        falls = defaultdict(list)
        for departure in self.pruning:
            if departure.kind == "unexplained":
                falls[departure.agent].append(departure.step)
        return falls
