"""Reads plain text: names, sentences, terms and numbered lines. It knows nothing of calls."""
