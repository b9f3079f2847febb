"""The formats. Each module here defines one `READER`, so a new format is one new file."""

from importlib import import_module
from pkgutil import iter_modules

from inview.ingest.reader import Reader

READERS: tuple[Reader, ...] = tuple(
    sorted(
        (import_module(f"{__name__}.{module.name}").READER for module in iter_modules(__path__)),
        key=lambda reader: (reader.loose, reader.name),
    )
)
