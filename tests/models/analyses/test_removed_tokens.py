import random

from inview.models.analyses.cost.replay import LeftOutTokens, _RemovedTokens
from inview.models.facts import runs


def test_the_removed_tokens_before_a_place_follow_removals_and_edits():
    choose = random.Random(0)
    listed = list(range(0, 1200, 2))
    held = runs.join(runs.of(listed))
    removed = _RemovedTokens()
    active = {}
    for step, block in enumerate(choose.sample(listed, 40)):
        active[block] = LeftOutTokens("main", block, step + 1, step, step)
        removed.begin(active[block])
        if step % 3 == 2:
            gone = active.pop(next(iter(active)))
            removed.end(gone)
            held = runs.replaced(held, [gone.block], [gone.block + 1])
        place = choose.randrange(len(listed))
        assert removed.before(held, place) == sum(active[one].tokens for one in listed[:place] if one in active)
