"""Ids that depend on content alone, so that links and notes survive a log that grows."""

from hashlib import blake2b


def stable_id(*parts: object, length: int = 16) -> str:
    digest = blake2b(digest_size=length // 2)
    for part in parts:
        digest.update(str(part).encode(errors="replace") + b"\0")
    return digest.hexdigest()
