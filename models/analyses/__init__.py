"""The judgements, one folder each. Each stands on a `Reconstruction`, and reports through `Finding`."""
