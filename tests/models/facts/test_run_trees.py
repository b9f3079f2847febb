import pickle
import random
from itertools import pairwise

import pytest

from inview.models.facts import runs
from inview.models.facts.run_trees import RunTree
from inview.models.facts.run_weights import ChangingWeights, Weights
from inview.models.facts.trace import Invocation


def edited_histories(seed):
    """Versions of a history, as runs and as a list, each one edit from the one before."""
    choose = random.Random(seed)
    listed = list(range(0, 300, 2))
    held = runs.join(runs.of(listed))
    yield held, listed
    for fresh in range(300, 480, 3):
        place = choose.randrange(len(listed))
        new = list(range(fresh, fresh + choose.randrange(4)))
        if choose.random() < 0.5:
            old = listed[place : place + choose.randrange(1, 4)]
            held, listed = runs.replaced(held, old, new), listed[:place] + new + listed[place + len(old) :]
        else:
            place = max(place, len(listed) - 3)
            held, listed = runs.join(runs.between(held, 0, place), runs.of(new)), listed[:place] + new
        yield held, listed


@pytest.mark.parametrize("seed", range(3))
def test_a_tree_answers_as_a_list_does(seed):
    shifted = runs.Renumbering(lambda start: start + 7)
    wanted = list(range(seed, 600, 37))
    for (before, earlier), (held, listed) in pairwise(edited_histories(seed)):
        assert isinstance(held, RunTree) == (len(held) > 32)
        assert held == runs.of(listed)
        assert runs.minus(held, before) == runs.of(sorted(set(listed) - set(earlier)))
        assert runs.minus(runs.of(wanted), held) == runs.of(sorted(set(wanted) - set(listed)))
        assert runs.union(held, before) == runs.of(sorted({*listed, *earlier}))
        assert list(runs.among(wanted, held)) == [number for number in reversed(listed) if number in wanted]
        shared = runs.shared_start(held, before)
        assert listed[:shared] == earlier[:shared]
        assert listed == earlier or listed[: shared + 1] != earlier[: shared + 1]
        assert runs.place_of(held, listed[-9]) == len(listed) - 9
        assert runs.difference(held, before) == (runs.minus(held, before), runs.minus(before, held))
        assert shifted(held) == runs.of(number + 7 for number in listed)
        assert runs.with_changes(before, runs.as_changes(held, before)) == held
        assert not runs.has_repeat(held, before)
        assert runs.has_repeat(runs.join(held, runs.of(listed[:1])), before)


@pytest.mark.parametrize("seed", range(3))
def test_weights_add_up_as_a_list_does_while_they_change(seed):
    choose = random.Random(seed)
    fixed = Weights(int(number % 29 == 3) for number in range(600))
    changing = ChangingWeights(600)
    weights = [0] * 600
    for held, listed in edited_histories(seed):
        for number in choose.sample(range(600), 5):
            weights[number] += number
            changing.add(number, number)
        place = choose.randrange(len(listed) + 1)
        assert changing.before(held, place) == sum(weights[number] for number in listed[:place])
        assert changing.total(held) == sum(weights[number] for number in listed)
        assert changing.total(((place, 590),)) == sum(weights[place:590])
        heavy = [number for number in listed if number % 29 == 3]
        assert fixed.before(held, place) == len(set(heavy) & set(listed[:place]))
        assert fixed.count_within(held, 2) == next(map(listed.index, heavy[2:]), len(listed))
        assert fixed.outermost(held) == heavy[:1] + heavy[-1:]


def test_an_edit_is_described_by_what_changed_however_long_the_history():
    before = runs.join(runs.of(range(0, 20_000, 2)))
    held = runs.replaced(before, [9000], [30_000])
    assert len(runs.as_changes(held, before)) < 50
    assert held.height < 16


def test_a_call_keeps_its_tree_and_writes_it_as_pairs():
    held = runs.join(runs.of(range(0, 200, 2)))
    call = Invocation(id="c", input=held)
    assert call.input is held
    assert Invocation.model_validate_json(call.model_dump_json()) == call
    assert pickle.loads(pickle.dumps(call)) == call


def test_runs_that_come_to_touch_are_fused_wherever_they_stand():
    listed = [number for pair in range(60) for number in (pair, 100 + 2 * pair)]
    held = runs.join(runs.of(listed))
    for number in listed[1::2]:
        assert runs.replaced(held, [number], []) == runs.of(other for other in listed if other != number)
