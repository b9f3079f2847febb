"""The registry of formats. A new format is one module here and one line below."""

from inview.ingest.readers import api_log, chat, claude_code, codex, native

READERS = (
    native.READER,
    claude_code.READER,
    codex.READER,
    api_log.READER,
    chat.READER,
)
