"""One step's requests, for any variant, and what it would cost to send them."""

from collections.abc import Callable
from dataclasses import dataclass

from inview.ingest.files.records import Json, as_text
from inview.ingest.replay.encoding import Sampling, request_body
from inview.ingest.replay.endpoint import Endpoint
from inview.ingest.replay.sending import list_price
from inview.ingest.replay.tools import function_tools, valid_name
from inview.models.analyses.replay.conversation import Conversation, approximations, conversation_of
from inview.models.analyses.replay.halving import FEWEST_SAMPLES, calls_to_find_one
from inview.models.analyses.replay.records import Expectation, ReplayPlan, Variant
from inview.models.analyses.replay.variants import changed_input, search_candidates
from inview.models.context.reconstruction import Reconstruction
from inview.models.context.steps import Step
from inview.models.facts import runs
from inview.models.facts.errors import InviewError
from inview.models.facts.ids import stable_id
from inview.models.facts.trace import Usage


@dataclass(frozen=True, slots=True)
class CostEstimate:
    """For the calls that are still to be made, at list prices and with no cache."""

    input_tokens: int
    """Of the largest request."""
    likely_dollars: float | None
    """If the replies are as long as the recorded one."""
    most_dollars: float | None
    """If each reply reaches the limit."""


@dataclass(frozen=True)
class StepRequests:
    facts: Reconstruction
    step: Step
    endpoint: Endpoint
    sampling: Sampling
    masked: Callable[[str], str] = str

    def body(self, variant: Variant) -> Json:
        return request_body(self._conversation(variant), self.endpoint, self.sampling)

    def plan(
        self, variants: list[Variant], expectation: Expectation | None, samples: int, max_calls: int, search: bool
    ) -> ReplayPlan:
        """The plan, if it can be carried out within `max_calls`."""
        if self.step.call.fidelity == "usage_only" or not self.step.call.input:
            raise InviewError(f"the log holds none of the input of step {self.step.number}, so it cannot be replayed")
        variants = list(dict.fromkeys(variants))
        candidates = self._candidates(expectation, samples) if search else ()
        needed = samples * len(variants) + (calls_to_find_one(len(candidates), samples) if search else samples)
        if needed > max_calls:
            raise InviewError(f"this takes {needed} calls; raise --max-calls from {max_calls}, or lower --samples")
        if expectation and expectation.tool:
            expectation = expectation.model_copy(update={"tool": self._offered(expectation.tool)})
        return ReplayPlan(
            invocation=self.step.call.id,
            endpoint=self.endpoint.address,
            model=self.sampling.model,
            max_tokens=self.sampling.max_tokens,
            temperature=self.sampling.temperature,
            samples=samples,
            expectation=expectation,
            variants=tuple(variants),
            candidates=candidates,
            max_calls=max_calls if search else needed,
            approximations=tuple(self._approximations()),
            request_hash=stable_id(as_text(self.body(Variant()))),
        )

    def estimate(self, plan: ReplayPlan, calls: int) -> CostEstimate:
        tokens = max(map(self._input_tokens, (Variant(), *plan.variants)))
        usual_reply = min(self.step.call.usage.output_tokens or plan.max_tokens, plan.max_tokens)

        def dollars(output_tokens: int) -> float | None:
            price = list_price(self.endpoint, plan.model, Usage(input_tokens=tokens, output_tokens=output_tokens))
            return None if price is None else price * calls

        return CostEstimate(tokens, dollars(usual_reply), dollars(plan.max_tokens))

    def _conversation(self, variant: Variant) -> Conversation:
        return conversation_of(self.facts, self.step, changed_input(self.facts, self.step, variant), self.masked)

    def _input_tokens(self, variant: Variant) -> int:
        changed = changed_input(self.facts, self.step, variant)
        return sum(self.facts.size(number, self.step) for number in changed.numbers if number not in changed.removed)

    def _candidates(self, expectation: Expectation | None, samples: int) -> tuple[str, ...]:
        if expectation is None:
            raise InviewError("--search needs a behaviour to explain: give --expect or --expect-tool")
        if samples < FEWEST_SAMPLES:
            raise InviewError(f"--search cannot tell anything apart with fewer than {FEWEST_SAMPLES} samples")
        candidates = search_candidates(self.facts, self.step, expectation.tool)
        if not candidates:
            raise InviewError(f"step {self.step.number} holds only the request itself, so there is nothing to search")
        return candidates

    def _offered(self, tool: str) -> str:
        """The name that a tool has in the request."""
        names = [offered.name for offered in function_tools(self._conversation(Variant()))]
        if valid_name(tool) not in names:
            offered = ", ".join(names[:20]) or "none"
            raise InviewError(f"step {self.step.number} offers no tool named {tool}; it offers {offered}")
        return valid_name(tool)

    def _approximations(self) -> list[str]:
        reasons = approximations(self.facts, self.step)
        conversation = self._conversation(Variant())
        recorded = {valid_name(name) for name, _ in conversation.definitions}
        tools = [tool for tool in function_tools(conversation) if tool.name in recorded]
        if any(tool.guessed for tool in tools):
            reasons.append("the provider's built-in tools are offered by name only, so that none can run")
        if self.endpoint.api != "responses" and any(tool.free_text_format for tool in tools):
            reasons.append("tools that take free text are offered as functions")
        texts = (self.facts.trace.blocks[number].text for number in runs.members(self.step.call.input))
        if any(self.masked(text) != text for text in texts):
            reasons.append("secrets are masked in what is sent")
        if self.step.call.model not in (None, self.sampling.model):
            reasons.append("the model is not the one that was recorded")
        return reasons
