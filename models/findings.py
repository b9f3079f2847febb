"""The one type that every analysis reports through, and the registry of its rules."""

from dataclasses import dataclass, replace
from typing import Self

from inview.models.ids import stable_id
from inview.models.steps import Step
from inview.models.taxonomy import SEVERITIES, Severity


@dataclass(frozen=True, slots=True)
class FindingRule:
    severity: Severity
    advice: str


RULES: dict[str, FindingRule] = {
    "claim.unread": FindingRule(
        "error", "Treat the statement as unverified, and have the agent open an artifact before it describes one."
    ),
    "claim.misquoted": FindingRule("error", "Check the quotation against the artifact before anyone relies on it."),
    "claim.partial": FindingRule(
        "warning", "Have the agent read the rest, search for what it says is absent, or say which part it saw."
    ),
    "claim.evicted": FindingRule(
        "warning", "Have the agent read it again after a cut, or keep the facts that it needs in the summary."
    ),
    "claim.secondhand": FindingRule(
        "note", "The statement is as good as its go-between. If it matters, have the agent open the artifact."
    ),
    "digest.overstated": FindingRule(
        "warning", "Carry the source's doubt into the cue or summary, or confirm it first."
    ),
    "recovery.failed": FindingRule(
        "error", "Mend the part of the contract that failed, and test it with inview verify."
    ),
    "recovery.unsound": FindingRule("warning", "Give each pointer one object, and record where its content came from."),
    "recovery.wrong_choice": FindingRule("warning", "Write cues that tell the artifacts apart."),
    "budget.exceeded": FindingRule("error", "Prune before the call, lower the output reserve, or use a larger window."),
    "budget.refused": FindingRule("error", "Run a preflight before each request, and prune when it does not fit."),
    "budget.starved": FindingRule("warning", "Reserve more tokens for output, or ask for less in one reply."),
    "pruning.protected": FindingRule("warning", "Pin the objective, the rules and what the user allowed or refused."),
    "pruning.order": FindingRule("warning", "Cut logs and command output before the conversation."),
    "pruning.refetched": FindingRule("note", "Keep what is still in use, or an anchor that answers without it."),
    "trust.misplaced": FindingRule(
        "warning", "Send outside content as a tool result, not in a system or user message."
    ),
    "trust.posing": FindingRule("warning", "Check what the agent did next, and enforce permissions outside the model."),
    "trust.unattributed": FindingRule("note", "Record where and when outside content was fetched."),
    "rules.thinned": FindingRule("warning", "Put the headings and descriptions back, and save tokens elsewhere."),
    "cost.working_set": FindingRule("note", "Clear or externalise old tool output; the Cost page ranks it."),
}


@dataclass(frozen=True, slots=True)
class Finding:
    id: str
    rule: str
    severity: Severity
    step: int
    invocation: str
    agent: str
    message: str
    artifact: str | None
    quote: str | None
    evidence: tuple[int, ...]
    """Block numbers, the most telling first."""

    @classmethod
    def at(
        cls,
        step: Step,
        rule: str,
        message: str,
        *,
        artifact: str | None = None,
        quote: str | None = None,
        evidence: tuple[int, ...] = (),
    ) -> Self:
        call = step.call
        identity = stable_id(rule, call.id, artifact)
        return cls(
            identity, rule, RULES[rule].severity, step.number, call.id, call.agent, message, artifact, quote, evidence
        )

    def once_of(self, times: int, noun: str) -> Self:
        """The first of several findings of one pattern, standing for them all."""
        more = f" The same holds for {times - 1:,} later {noun}{'s' * (times > 2)}." * (times > 1)
        return replace(self, message=self.message + more)

    def reaches(self, severity: Severity) -> bool:
        return SEVERITIES.index(self.severity) >= SEVERITIES.index(severity)
