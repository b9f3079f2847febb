from types import SimpleNamespace

import pytest

from inview.models.analyses.pruning import lost_values


def lost(*texts):
    """Each text is a block that a cut of its own drops, from step 1 on."""
    blocks = [SimpleNamespace(role="user", text=text) for text in texts]
    cuts = [SimpleNamespace(step=number + 1, blocks=[number]) for number in range(len(texts))]
    return lost_values.LostValues(blocks, cuts)


@pytest.mark.parametrize("wrong", ["ORD-7Q23456", "ORD-9K23456", "ORD-7K23450"])
def test_the_original_of_a_wrong_copy_is_found_among_many_with_few_comparisons(monkeypatch, wrong):
    compared = []
    matcher = lost_values.SequenceMatcher
    monkeypatch.setattr(lost_values, "SequenceMatcher", lambda *given: compared.append(given) or matcher(*given))
    others = " ".join(f"ORD-{number % 10}Z{number:05}" for number in range(2000))
    assert lost(others, "ORD-7K23456").most_alike(wrong, 2, 0.7) == ("ORD-7K23456", 1)
    assert len(compared) < 50


def test_only_a_value_of_the_same_form_that_was_lost_by_then_counts():
    values = lost("kim_lee_4417 xkim_li_4418", "kim_li_4418")
    assert values.most_alike("kim_li_4417", 1, 0) is None
    assert values.most_alike("kim_li_4417", 2, 0) == ("kim_li_4418", 1)
    assert values.most_alike("kim_li_4418", 2, 0) is None
