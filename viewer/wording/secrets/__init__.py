"""Finds secrets in text. `masking` decides what is done about them."""
