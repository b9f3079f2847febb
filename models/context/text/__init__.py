"""Reads plain text: names, sentences, terms and line numbers. It knows nothing of calls."""
