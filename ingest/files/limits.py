"""How much one log may hold. The limits stand well above real logs, and keep a broken or hostile one from taking
the machine."""

_MB = 2**20

FILE_BYTES = 32 * 1024 * _MB
"""One file, packed or unpacked, and all the members of one archive."""
DOCUMENT_CHARACTERS = 2048 * _MB
"""A JSON document that spans lines, which has to be in memory whole."""
LINE_CHARACTERS = 512 * _MB
ARCHIVE_MEMBERS = 200_000
DAMAGED_LINES = 100_000
NESTING = 200
"""The JSON parser's own."""
EXPANSION = 500
"""How many times its packed size a file may unpack to, once it is past `ANY_EXPANSION_BYTES`."""
ANY_EXPANSION_BYTES = 32 * _MB
OTLP_BODY_BYTES = 64 * _MB


def in_words(size: int) -> str:
    return f"{size / 1024 / _MB:g} GB" if size >= 1024 * _MB else f"{size / _MB:g} MB"
