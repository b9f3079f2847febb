"""Finds the readers: those in `readers/`, and those of plugins."""

from functools import cache
from importlib import import_module
from pkgutil import iter_modules

from inview.ingest import readers
from inview.ingest.loading.plugins import plugin_readers
from inview.ingest.readers import Reader


def _built_in_readers() -> list[Reader]:
    modules = [import_module(f"{readers.__name__}.{module.name}") for module in iter_modules(readers.__path__)]
    return sorted((module.READER for module in modules), key=lambda reader: (reader.loose, reader.name))


READERS = _built_in_readers()


@cache
def readers_by_name() -> dict[str, Reader]:
    """All readers, in the order that they are asked. Plugins come first, and one can replace a built-in reader."""
    plugins = {reader.name: reader for reader in plugin_readers()}
    return plugins | {reader.name: reader for reader in READERS if reader.name not in plugins}
