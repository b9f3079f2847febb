from random import Random

import pytest

from inview.models.analyses.replay.halving import OutOfCalls, calls_to_find_one, find_causes
from inview.models.analyses.replay.rates import Rate, p_value

BLOCKS = tuple("abcdefghijklmnop")


def search(chance, seed=0, budget=300, blocks=BLOCKS):
    """`chance` gives the behaviour's true rate from the blocks that are left. Gives the outcome and its calls."""
    random = Random(seed)
    spent = []

    def measure(purpose, removed, samples):
        if sum(spent) + samples > budget:
            raise OutOfCalls
        spent.append(samples)
        rate = chance(set(blocks) - set(removed))
        return Rate(len([1 for _ in range(samples) if random.random() < rate]), samples)

    return find_causes(blocks, measure("control", (), 10), measure), sum(spent)


def blamed(outcome):
    return ["".join(cause.blocks) for cause in outcome.causes]


def test_intervals_and_tests_give_the_textbook_figures():
    assert Rate(0, 10).interval == pytest.approx((0, 0.2775), abs=1e-4)
    assert Rate(81, 263).interval == pytest.approx((0.2553, 0.3662), abs=1e-4)
    assert p_value(Rate(3, 4), Rate(1, 4)) == pytest.approx(34 / 70)
    assert p_value(Rate(1, 10), Rate(11, 14)) == pytest.approx(0.002759, abs=1e-6)


@pytest.mark.parametrize("planted", "ahp")
def test_one_clear_cause_takes_the_calls_that_were_foreseen(planted):
    outcome, calls = search(lambda left: planted in left)
    assert blamed(outcome) == [planted]
    assert calls == calls_to_find_one(16, 10) == 130


@pytest.mark.parametrize(
    ("chance", "causes"),
    [
        (lambda left: "f" not in left, ["f"]),
        (lambda left: {"b", "n"} <= left, ["b", "n"]),
        (lambda left: "b" in left or "n" in left, ["bn"]),
        (lambda left: "c" in left and "k" not in left, ["k"]),
        (lambda left: 1, []),
    ],
    ids=["held back", "both needed", "either is enough", "overruled", "no cause"],
)
def test_kinds_of_cause(chance, causes):
    assert blamed(search(chance)[0]) == causes


def test_a_single_candidate_is_tested_too():
    assert blamed(search(lambda left: "a" in left, blocks=("a",))[0]) == ["a"]


def test_chance_blames_nothing():
    assert not any(search(lambda left: 0.5, seed)[0].causes for seed in range(100))


def test_an_unsteady_cause_is_mostly_found_and_no_other():
    found = [blamed(search(lambda left: 0.5 if "k" in left else 0, seed)[0]) for seed in range(50)]
    assert found.count(["k"]) >= 45
    assert all(causes in (["k"], []) for causes in found)


def test_when_the_calls_run_out_the_suspects_are_named_and_not_blamed():
    outcome, calls = search(lambda left: "a" in left, budget=55)
    assert (outcome.causes, outcome.out_of_calls, outcome.narrowed_to, calls) == ((), True, BLOCKS[:4], 50)


def test_a_weak_lead_does_not_use_up_the_calls_before_a_clear_one():
    def chance(left):
        if "p" not in left:
            return 0
        return 1 if "a" in left else 0.5

    assert blamed(search(chance, budget=130)[0]) == ["p"]
