import random
import re

import pytest

from inview.models.context.text.scanning import Sieve, StringFinder, WordSplitter


@pytest.mark.parametrize("marks", ["", ".-"])
def test_the_words_are_those_that_a_plain_pattern_finds(marks):
    chance = random.Random(1)
    splitter = WordSplitter(marks)
    for _ in range(300):
        text = "".join(chance.choices("aB1_.- \n\\é字→—\xa0\x1c\ud800", k=20))
        assert splitter.words_in(text) == set(re.findall(rf"[\w{re.escape(marks)}]+", text))


def test_a_sieve_reads_any_text():
    sieve = Sieve("(?i)cut…off")
    assert sieve.passes("\ud800 é CUT…OFF")
    assert not sieve.passes("\ud800 cut off")


def test_a_finder_gives_each_string_once_even_where_they_overlap():
    finder = StringFinder(["a.py", "data.py", "字\ud800", "", "b.py"])
    assert sorted(finder.found_in("data.py data.py 字\ud800")) == ["a.py", "data.py", "字\ud800"]
    assert StringFinder([]).found_in("a.py") == []
