"""Ids that depend on content alone, so that links and notes survive a log that grows."""

from hashlib import blake2b


def stable_id(*parts: object, length: int = 16) -> str:
    text = "\0".join([*map(str, parts), ""])
    return blake2b(text.encode(errors="replace"), digest_size=length // 2).hexdigest()
