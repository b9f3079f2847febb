"""What an image costs, by each provider's rule."""

from math import ceil

from inview.models.context.tokens.profiles import GPT_5, Profile
from inview.models.facts.trace import Media


def image_tokens(media: Media, profile: Profile) -> int | None:
    """None for what is not an image of known size."""
    if media.low_detail:
        return 85
    if not media.width or not media.height:
        return None
    scale = min(1, profile.image_edge / max(media.width, media.height))
    width, height = media.width * scale, media.height * scale
    if profile.provider == "anthropic":
        return min(ceil(width * height / 750), profile.image_limit)
    if profile.name == GPT_5.name:
        return round(1.2 * min(ceil(width / 32) * ceil(height / 32), profile.image_limit))
    scale = min(1, 768 / min(width, height))
    return 85 + 170 * ceil(width * scale / 512) * ceil(height * scale / 512)
