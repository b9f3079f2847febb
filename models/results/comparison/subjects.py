"""What is compared: a trace or one of its steps, and the columns that hold them."""

from collections import Counter
from dataclasses import dataclass
from functools import cached_property
from itertools import pairwise
from typing import Self

from inview.models.context.steps import Step
from inview.models.facts import runs
from inview.models.facts.errors import InviewError
from inview.models.facts.trace import MAIN
from inview.models.results.analysis import Analysis
from inview.models.results.summary import title_of


@dataclass(frozen=True, eq=False)
class Subject:
    """A trace, or one step of it."""

    analysis: Analysis
    step: Step | None = None
    """None for the whole trace."""

    @classmethod
    def at(cls, analysis: Analysis, step: str | None) -> Self:
        """`step` is a call's id or its number."""
        if step is None:
            return cls(analysis)
        numbers = {str(one.number): one.number for one in analysis.steps} | analysis.trace.step_numbers
        if step not in numbers:
            raise InviewError(f"“{title_of(analysis.trace)}” has no step {step}; its last is {len(analysis.steps)}")
        return cls(analysis, analysis.steps[numbers[step] - 1])

    @property
    def steps(self) -> list[Step]:
        return [self.step] if self.step else self.analysis.steps

    @cached_property
    def thread(self) -> list[Step]:
        """The calls to line up with another subject's: the main agent's, as subagents start in no fixed order."""
        agents = [step.call.agent for step in self.steps]
        lead = MAIN if MAIN in agents else agents[0]
        own = [step for step in self.steps if step.call.agent == lead]
        # A retry would put every later call out of line.
        retried = {one for one, then in pairwise(own) if one.call.error and one.call.input == then.call.input}
        return [step for step in own if step not in retried]

    @property
    def has_text(self) -> bool:
        return any(step.call.fidelity != "usage_only" for step in self.steps)

    def covers(self, step: int | None) -> bool:
        return self.step is None or self.step.number == step

    def carried(self, block: int) -> int:
        """A block's tokens, once for each call that held it."""
        return self.analysis.size(block, self.step) * self.calls_holding(block)

    def calls_holding(self, block: int) -> int:
        if self.step is None:
            return self.analysis.residency.calls_holding(block)
        return 1 if runs.holds(self.step.call.input, block) else 0

    def output_tokens(self, step: Step) -> int | None:
        """The provider's figure, else an estimate of the recorded reply."""
        if step.call.usage.output_tokens is not None or not (step.call.output or step.call.error):
            return step.call.usage.output_tokens
        return sum(self.analysis.size(number, step) for number in runs.members(step.call.output))


@dataclass(frozen=True)
class Side:
    """What one column stands for: a subject, or a group of them."""

    subjects: tuple[Subject, ...]
    name: str | None = None
    """A group's name. A single subject goes by its title."""


def labels_of(sides: list[Side]) -> list[str]:
    """A label for each side. Sides that share a title are told apart by their ids, or else by their places."""
    subjects = [side.subjects[0] for side in sides]
    one_trace = len({subject.analysis.trace.id for subject in subjects}) == 1

    def label(side: Side, subject: Subject) -> str:
        title = side.name or title_of(subject.analysis.trace)
        if subject.step is None:
            return title
        return f"Step {subject.step.number}" if one_trace else f"Step {subject.step.number} of {title}"

    labels = list(map(label, sides, subjects))
    for marks in ([subject.analysis.trace.id[:8] for subject in subjects], range(1, len(sides) + 1)):
        repeats = Counter(map(_shown, labels))
        marked = [
            f"{mark}: {text}" if repeats[_shown(text)] > 1 else text for mark, text in zip(marks, labels, strict=True)
        ]
        if len(set(map(_shown, marked))) == len(marked):
            break
    return marked


def _shown(label: str) -> str:
    """As much as a narrow column is sure to show."""
    return label[:35] if " " in label else label[-35:]


def pairs_of(first: Side, other: Side) -> list[tuple[Subject, Subject]]:
    """The subjects of two sides that ran the same task. Of several runs of a task, a group's first is taken."""
    if len(first.subjects) == len(other.subjects) == 1:
        return [(first.subjects[0], other.subjects[0])]
    mine = {subject.analysis.trace.task: subject for subject in reversed(first.subjects)}
    theirs = {subject.analysis.trace.task: subject for subject in reversed(other.subjects)}
    return [(mine[task], theirs[task]) for task in reversed(mine) if task and task in theirs]
