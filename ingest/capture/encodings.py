"""Undoes the compression of an HTTP body."""

import sys
import zlib

import brotli

from inview.ingest.files import limits

if sys.version_info >= (3, 14):
    from compression.zstd import ZstdDecompressor
else:
    from backports.zstd import ZstdDecompressor

_GZIP_OR_ZLIB = zlib.MAX_WBITS | 32


def decoded(body: bytes, content_encoding: str) -> bytes:
    """The body, or as much of it as a stream that was cut off holds."""
    for encoding in reversed(content_encoding.lower().replace(",", " ").split()):
        body = _decoded_once(body, encoding)
        if len(body) >= limits.LINE_CHARACTERS:
            raise ValueError(f"it unpacks to more than {limits.in_words(limits.LINE_CHARACTERS)}")
    return body


def _decoded_once(body: bytes, encoding: str) -> bytes:
    most = limits.LINE_CHARACTERS
    try:
        match encoding:
            case "identity":
                return body
            case "gzip" | "x-gzip" | "deflate":
                return zlib.decompressobj(_GZIP_OR_ZLIB).decompress(body, most)
            case "br":
                return bytes(brotli.Decompressor().process(body, output_buffer_limit=most))
            case "zstd":
                return _zstd_frames(body, most)
    except Exception as error:
        raise ValueError(f"it is not valid {encoding}") from error
    raise ValueError(f"its encoding, {encoding}, is not known")


def _zstd_frames(body: bytes, most: int) -> bytes:
    unpacked = bytearray()
    while body and len(unpacked) < most:
        frame = ZstdDecompressor()
        unpacked += frame.decompress(body, most - len(unpacked))
        body = frame.unused_data
    return bytes(unpacked)
