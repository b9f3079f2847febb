"""The user's place: how the viewer was started, and what the URL has chosen."""
