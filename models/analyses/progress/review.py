"""The findings about a run's progress."""

from collections import Counter, defaultdict
from collections.abc import Callable, Iterator
from itertools import groupby

from inview.models.analyses.cost.money import Bill
from inview.models.analyses.progress.failures import failure_findings
from inview.models.analyses.progress.moves import Move, moves_by_agent
from inview.models.analyses.progress.repeats import repeat_findings
from inview.models.context.reconstruction import Reconstruction
from inview.models.rules.findings import Finding

_LEAST_WAITS = 8
_LEAST_SHARE = 0.15


def progress_findings(facts: Reconstruction, bills: Callable[[], list[Bill]]) -> Iterator[Finding]:
    """`bills` is called only if a finding needs prices, which are slow to load."""
    moves = moves_by_agent(facts)
    steps_by_agent = defaultdict(list)
    for step in facts.steps:
        steps_by_agent[step.call.agent].append(step)
    for agent, steps in steps_by_agent.items():
        yield from repeat_findings(facts, moves[agent])
        yield from failure_findings(facts, steps)
    yield from _polling(facts, [move for own in moves.values() for move in own], bills)


def _polling(facts: Reconstruction, moves: list[Move], bills: Callable[[], list[Bill]]) -> Iterator[Finding]:
    """A finding if the model calls that did nothing but wait took a large share of all input, or of the money."""
    by_step = [list(own) for _, own in groupby(moves, lambda move: move.step)]
    waits = sorted((own[0] for own in by_step if all(m.only_waits for m in own)), key=lambda move: move.step.number)
    if len(waits) < _LEAST_WAITS:
        return
    tokens = sum(move.step.input_tokens for move in waits)
    share = tokens / max(1, sum(step.input_tokens for step in facts.steps))
    tool = Counter(move.call.tool for move in waits).most_common(1)[0][0]
    message = (
        f"{len(waits)} calls only waited, most often with {tool}. Each sent the whole context again: "
        f"{tokens:,} tokens, {share:.0%} of the run's input."
    )
    prices = {bill.step: bill.dollars for bill in bills() if bill.dollars is not None}
    if len(prices) == len(facts.steps) and (total := sum(prices.values())):
        spent = sum(prices[move.step] for move in waits)
        message += f" At list prices they cost ${spent:,.2f}, {spent / total:.0%} of the run's cost."
        share = max(share, spent / total)
    if share >= _LEAST_SHARE:
        evidence = tuple(move.call.block for move in waits)
        yield Finding.at(waits[0].step, "run.polling", message, evidence=evidence, measure=tokens, count=len(waits))
