import random

import pytest

from inview.models.context.text.names import NameIndex, fits, may_name, mentions


@pytest.mark.parametrize(
    ("text", "names"),
    [
        ("self.value = 1.5, see a.py,b/c.TXT and é/ü.md.", ["a.py", "b/c.TXT", "é/ü.md"]),
        ("Copy .env.local and ~/.bashrc, not my.bashrc", [".env.local", "~/.bashrc"]),
        ("Makefile src/Dockerfile CODEOWNERS Makefiles", ["Makefile", "src/Dockerfile", "CODEOWNERS"]),
        ("--out=build/a.json (https://example.com/a?b=1).", ["build/a.json", "https://example.com/a?b=1"]),
        ("C:\\src\\a.cs:12 a.pyc response.json() Node.js", ["C:\\src\\a.cs"]),
    ],
)
def test_names_are_found_whole_from_any_of_their_signs(text, names):
    found = list(mentions(text))
    assert may_name(text)
    assert [mention.name for mention in found] == names
    assert all(text.startswith(mention.name, mention.start) for mention in found)


def test_prose_and_code_without_a_name_fail_the_quick_test():
    assert not may_name("It ended. Then self.value was 1.5: see above.")


def test_the_index_gives_the_names_that_fit_in_order_while_it_grows():
    chance = random.Random(1)
    for _ in range(50):
        index = NameIndex[int]()
        added = {}
        for number in range(12):
            name, wanted = ("/".join(chance.choices(["a", "A", "b", ".."], k=chance.randint(1, 4))) for _ in range(2))
            assert index.setdefault(name, number) == added.setdefault(name, number)
            assert list(index.fitting(wanted).items()) == [item for item in added.items() if fits(item[0], wanted)]
