"""Images, documents and audio. Only their type and size are kept."""

import binascii
import io
import warnings
from base64 import urlsafe_b64decode
from functools import lru_cache

from inview.models.facts.trace import Media

# A JPEG's size can come after its thumbnail and colour profile.
_HEADER = 256 * 1024


def media(data: object, kind: str | None, *, low_detail: bool = False) -> Media:
    """`data` is base64 or a data URL. Anything else, such as a link, has an unknown size and is never fetched."""
    encoded = data if isinstance(data, str) else ""
    if encoded.startswith("data:"):
        header, _, encoded = encoded.partition(",")
        kind = header.removeprefix("data:").partition(";")[0]
    width = height = None
    if kind and kind.startswith("image"):
        width, height = _size(encoded[:_HEADER])
    return Media(type=kind or "unknown", width=width, height=height, low_detail=low_detail)


@lru_cache(maxsize=64)
def _size(encoded: str) -> tuple[int | None, int | None]:
    # Without its plugin at hand, to ask for WebP makes Pillow import the plugins of all its formats.
    from PIL import Image, WebPImagePlugin  # noqa: F401

    try:
        header = io.BytesIO(urlsafe_b64decode(encoded[: len(encoded) // 4 * 4]))
        with warnings.catch_warnings(action="ignore"):
            return Image.open(header, formats=("PNG", "JPEG", "GIF", "WEBP")).size
    except (OSError, ValueError, binascii.Error, Image.DecompressionBombError):
        return None, None
