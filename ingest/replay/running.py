"""Carries out a plan, and stores each reply as it comes, so that an interrupted run keeps what it paid for.

The same replies always lead to the same next trial. So a run is taken up by going through it again from the start, and
sending only where the stored replies end.
"""

from collections import deque
from collections.abc import Callable
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import closing
from dataclasses import dataclass, field
from datetime import UTC, datetime
from pathlib import Path

from inview.ingest.replay.requests import StepRequests
from inview.ingest.replay.sending import Send
from inview.ingest.store.replays import read_replays, write_replay
from inview.models.analyses.replay.halving import BlockIds, OutOfCalls, find_causes
from inview.models.analyses.replay.rates import Rate
from inview.models.analyses.replay.records import Purpose, Replay, ReplayPlan, Reply, Trial, Variant
from inview.models.facts.ids import stable_id


def replay_for(store: Path, trace_id: str, plan: ReplayPlan) -> Replay:
    """The unfinished replay that has this plan, or else a new one."""
    for stored in read_replays(store, trace_id):
        if stored.plan == plan and not stored.finished:
            return stored
    now = datetime.now(UTC)
    return Replay(id=stable_id(trace_id, plan.invocation, now), started_at=now, plan=plan)


class ReplaySaver:
    """Stores a replay in the background, since opening the store can take longer than a call.

    Replies that come during one write go together in the next.
    """

    def __init__(self, store: Path, trace_id: str, stored: Replay) -> None:
        self._store = store
        self._trace_id = trace_id
        self._stored = self.latest = stored
        self._thread = ThreadPoolExecutor(1)
        self._writes: deque[Future[None]] = deque()

    def save(self, replay: Replay) -> None:
        """Raises if an earlier write failed, so that no more is paid for than can be kept."""
        self.latest = replay
        self._writes.append(self._thread.submit(self._write))
        while self._writes and self._writes[0].done():
            self._writes.popleft().result()

    def close(self) -> None:
        self._thread.shutdown()
        self._write()

    def _write(self) -> None:
        replay = self.latest
        if replay is not self._stored:
            write_replay(self._store, self._trace_id, replay, len(self._stored.replies))
            self._stored = replay


@dataclass
class ReplayRun:
    saver: ReplaySaver
    requests: StepRequests
    send: Send
    on_reply: Callable[[int], None]
    """Is told how many replies there are."""
    _trials_done: int = field(default=0, init=False)

    @property
    def replay(self) -> Replay:
        """As far as it has come."""
        return self.saver.latest

    def finish(self) -> None:
        plan = self.replay.plan
        with closing(self.saver):
            control = self._trial("control", Variant(), plan.samples)
            for variant in plan.variants:
                self._trial("variant", variant, plan.samples)
            search = None
            if plan.candidates and plan.expectation:
                search = find_causes(plan.candidates, plan.expectation.rate(control), self._rate_without)
            self.saver.save(self.replay.model_copy(update={"search": search, "finished": True}))

    def _rate_without(self, purpose: Purpose, blocks: BlockIds, samples: int) -> Rate:
        plan = self.replay.plan
        spent = sum(len(trial.replies) for trial in self.replay.trials[: self._trials_done])
        if spent + samples > plan.max_calls:
            raise OutOfCalls
        variant = Variant(condition="without", blocks=blocks) if blocks else Variant()
        assert plan.expectation
        return plan.expectation.rate(self._trial(purpose, variant, samples))

    def _trial(self, purpose: Purpose, variant: Variant, samples: int) -> tuple[Reply, ...]:
        earlier = self.replay.trials[: self._trials_done]
        stored = self.replay.trials[self._trials_done :]
        trial = stored[0] if stored else Trial(purpose=purpose, variant=variant)
        body = self.requests.body(variant)
        while len(trial.replies) < samples:
            trial = trial.model_copy(update={"replies": (*trial.replies, self.send(body))})
            self.saver.save(self.replay.model_copy(update={"trials": (*earlier, trial)}))
            self.on_reply(len(self.replay.replies))
        self._trials_done += 1
        return trial.replies
