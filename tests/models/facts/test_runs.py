from hypothesis import given, settings
from hypothesis import strategies as st

from inview.models.facts import runs

numbers = st.lists(st.integers(0, 30), unique=True)


@settings(derandomize=True, database=None, deadline=None)
@given(numbers, numbers)
def test_runs_behave_as_sequences_and_sets(one, other):
    a, b = runs.of(one), runs.of(other)
    assert list(runs.members(runs.join(a, b))) == one + other
    assert list(runs.members(runs.union(a, b))) == sorted({*one, *other})
    assert list(runs.members(runs.minus(a, b))) == sorted(set(one) - set(other))
