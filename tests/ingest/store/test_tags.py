import pytest

from inview.ingest.store.database import connect
from inview.ingest.store.tags import add_tags, remove_tags
from inview.models.facts.errors import InviewError

from stores import add_log, folder_of_logs


def stored(store):
    with connect(store.path) as connection:
        return connection.execute("SELECT trace_id, tag FROM tags ORDER BY ALL").fetchall()


def test_a_trace_has_a_tag_once(store):
    add_tags(store.path, iter(["a", "b", "a"]), iter(["it's", " v2 ", "v2"]))
    add_tags(store.path, ["a"], ["v2"])
    assert stored(store) == [("a", "it's"), ("a", "v2"), ("b", "it's"), ("b", "v2")]
    remove_tags(store.path, ["a", "c"], ["v2 ", "absent"])
    assert stored(store) == [("a", "it's"), ("b", "it's"), ("b", "v2")]


@pytest.mark.parametrize("tag", ["", "  ", "two\nlines", "\x1b[31m", "\udc80", "x" * 101])
def test_a_bad_tag_changes_nothing(store, tag):
    with pytest.raises(InviewError, match="is not a tag"):
        add_tags(store.path, ["a"], ["good", tag])
    assert stored(store) == []


def test_no_tags_make_no_store(store):
    add_tags(store.path, ["a"], [])
    assert not store.path.exists()


def test_tags_outlive_their_trace(store, tmp_path):
    trace = add_log(store, folder_of_logs(tmp_path / "logs", 1))
    add_tags(store.path, [trace.id], ["kept"])
    store.remove(trace.id)
    assert stored(store) == [(trace.id, "kept")]
