"""For each reader, a module named after it with one small run in its format.

`LOG` is the file's records: asked about notes.md, the model reads it and then replies. `SHORT` is the same log as it
stood after the first call.
"""

from importlib import import_module

from inview.ingest.readers import built_in_readers


def example(name):
    return import_module(f"formats.{name.replace('-', '_')}")


def each_format():
    return {reader.name: example(reader.name).LOG for reader in built_in_readers()}
