import pytest

from inview.ingest.store.library import Store
from inview.sample_traces import sample_paths

from stores import add_log


@pytest.fixture(scope="session")
def samples(tmp_path_factory):
    """A store of the sample traces. It is shared, so a test that writes takes a copy."""
    store = Store(tmp_path_factory.mktemp("samples") / "store.duckdb")
    for path in sample_paths():
        add_log(store, path)
    return store
