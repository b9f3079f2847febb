"""Constructed demo traces. None records a real run; `python -m inview.sample_traces.make` writes them."""

from pathlib import Path


def sample_paths() -> list[Path]:
    """The library lists the latest to be loaded first, so the first story comes last."""
    return sorted(Path(__file__).parent.glob("*.jsonl"), reverse=True)
