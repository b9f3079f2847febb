"""Constructed demo traces. None records a real run; `python -m inview.sample_traces.make` writes them."""

from pathlib import Path


def sample_paths() -> list[Path]:
    """The sample files, in the order to load them: the first story is last, since the latest is listed first."""
    return sorted(Path(__file__).parent.glob("*.jsonl"), reverse=True)
