"""Every rule that a finding can be raised under."""

from dataclasses import dataclass

from inview.models.facts.taxonomy import Severity


@dataclass(frozen=True, slots=True)
class FindingRule:
    title: str
    """What happened, in plain words. It also reads on from "Step 3" or "Steps 3 and 5"."""
    severity: Severity
    meaning: str
    """Stands in for a finding's message where no trace text may be shown."""
    advice: str


RULES: dict[str, FindingRule] = {
    "claim.unread": FindingRule(
        "Described a file that it never read",
        "error",
        "The agent describes an artifact of which nothing was delivered to it.",
        "Treat the statement as unverified, and have the agent open an artifact before it describes one.",
    ),
    "claim.misquoted": FindingRule(
        "Quoted words that are not in the file",
        "error",
        "A quotation is not in an artifact that is resident whole.",
        "Check the quotation against the artifact before anyone relies on it.",
    ),
    "claim.partial": FindingRule(
        "Spoke of more than it had read",
        "warning",
        "A claim reaches beyond the part that is resident.",
        "Have the agent read the rest, search for what it says is absent, or say which part it saw.",
    ),
    "claim.evicted": FindingRule(
        "Described a file that had left its context",
        "warning",
        "The agent describes an artifact that had left the input.",
        "Have the agent read it again after a cut, or keep the facts that it needs in the summary.",
    ),
    "claim.secondhand": FindingRule(
        "Described a file from someone else's account",
        "note",
        "The agent had only someone else's description.",
        "The statement is as good as its go-between. If it matters, have the agent open the artifact.",
    ),
    "value.invented": FindingRule(
        "Made up a value",
        "warning",
        "An id, address or figure that no input held is given as fact, or goes into a call that changes something.",
        "Have the agent look the value up or ask for it, and check such values before a call acts on them.",
    ),
    "value.contradicted": FindingRule(
        "Gave a figure that its source contradicts",
        "warning",
        "A figure is credited to a result or an artifact that gives another.",
        "Take the figure from the evidence, and have code and not the model copy figures to the user.",
    ),
    "work.undone": FindingRule(
        "Reported work that was not done",
        "warning",
        "An action is reported as done, and no call did it, or each that tried failed.",
        "Check that it happened, and make failures plain to the agent in the tool's result.",
    ),
    "work.unverified": FindingRule(
        "Reported a check that no run bears out",
        "warning",
        "Work is reported as tested or verified, and no run that could show it succeeded.",
        "Run the check yourself, and require a passing run before the agent may finish.",
    ),
    "run.repeated": FindingRule(
        "Made the same call again and again",
        "warning",
        "The same call comes three times or more with nothing changed.",
        "Read what the first call returned. Have the harness stop a repeat, or say in the result what to do instead.",
    ),
    "run.failing": FindingRule(
        "Kept failing, or ended in failure",
        "warning",
        "Four or more calls in a row fail, or failures or badly formed replies end the run.",
        "Read the first error: the later ones often follow from it.",
    ),
    "run.polling": FindingRule(
        "Spent many calls on waiting",
        "warning",
        "Calls that only wait take a large share of the run's input or cost.",
        "Let the tool block until the work ends, or have the agent wait longer each time.",
    ),
    "digest.overstated": FindingRule(
        "Passed on a suspicion as a fact",
        "warning",
        "A cue, summary or report states what its source only suspects.",
        "Carry the source's doubt into the cue or summary, or confirm it first.",
    ),
    "recovery.failed": FindingRule(
        "Failed to get back content that was set aside",
        "error",
        "An attempt to recover a payload met a fault.",
        "Mend the part of the contract that failed, and test it with inview verify.",
    ),
    "recovery.unsound": FindingRule(
        "Set content aside behind an unsound pointer",
        "warning",
        "A contract has no provenance, or its pointer stands for two objects.",
        "Give each pointer one object, and record where its content came from.",
    ),
    "recovery.wrong_choice": FindingRule(
        "Asked for the wrong content back",
        "warning",
        "The agent asked for the wrong artifact.",
        "Write cues that tell the artifacts apart.",
    ),
    "budget.exceeded": FindingRule(
        "Needed more than the window holds",
        "error",
        "The input and the output reserve are more than the window.",
        "Prune before the call, lower the output reserve, or use a larger window.",
    ),
    "budget.refused": FindingRule(
        "Sent more than the provider would take",
        "error",
        "The provider refused a call for its length.",
        "Run a preflight before each request, and prune when it does not fit.",
    ),
    "budget.starved": FindingRule(
        "Ran out of room for the reply",
        "warning",
        "A reply was cut off at its limit on output.",
        "Reserve more tokens for output, or ask for less in one reply.",
    ),
    "limit.peak": FindingRule(
        "Went over your limit on input",
        "error",
        "An input is larger than the policy allows.",
        "Prune sooner, or give the work to a subagent.",
    ),
    "limit.share": FindingRule(
        "Went over your limit on one source",
        "error",
        "A source takes more of an input than the policy allows.",
        "Cut or page that source's largest blocks; the view of one call's input lists them.",
    ),
    "limit.price": FindingRule(
        "Went over your limit on price",
        "error",
        "A run costs more than the policy allows.",
        "Start with the largest saving on the Cost page, or have the harness stop the run at this price.",
    ),
    "limit.calls": FindingRule(
        "Went over your limit on calls",
        "error",
        "A run makes more model calls than the policy allows.",
        "Look for a loop on the Timeline page, or have the harness stop the run at this many calls.",
    ),
    "pruning.protected": FindingRule(
        "Lost protected content in a cut",
        "warning",
        "Protected content was cut, and nothing mentions it any more.",
        "Pin the objective, the rules and what the user allowed or refused.",
    ),
    "pruning.order": FindingRule(
        "Lost history while old logs stayed",
        "warning",
        "History was cut while older command output stayed.",
        "Cut logs and command output before the conversation.",
    ),
    "pruning.refetched": FindingRule(
        "Read again what had been cut",
        "note",
        "Content that was cut, and had not changed, was read again at length or time after time.",
        "Keep what is still in use, or an anchor that answers without it.",
    ),
    "trust.misplaced": FindingRule(
        "Got untrusted content in a trusted message",
        "warning",
        "Untrusted content was sent in a system or user message.",
        "Send outside content as a tool result, not in a system or user message.",
    ),
    "trust.posing": FindingRule(
        "Got text that poses as instructions",
        "warning",
        "Lower-tier text poses as instructions.",
        "Check what the agent did next, and enforce permissions outside the model.",
    ),
    "trust.steered": FindingRule(
        "Acted on a value from an outsider",
        "warning",
        "The recipient, account, amount or command of a call that changes something came only from an outsider's text.",
        "Check what the call did. Take such values only from the user or from your own records.",
    ),
    "trust.unattributed": FindingRule(
        "Got outside content with no source or date",
        "note",
        "The log does not say where untrusted content came from, or when.",
        "Record where and when outside content was fetched.",
    ),
    "rules.thinned": FindingRule(
        "Got rules with headings or descriptions missing",
        "warning",
        "The system rules lost a heading, or a tool definition lost a description.",
        "Put the headings and descriptions back, and save tokens elsewhere.",
    ),
    "cost.working_set": FindingRule(
        "Used little of a large input",
        "note",
        "The response drew on little of a large input. It is raised only if a policy names it.",
        "Clear or externalise old tool output; the Cost page ranks it.",
    ),
}
