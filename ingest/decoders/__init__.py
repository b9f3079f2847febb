"""Providers' messages, responses and streams as parts. Every reader shares these."""
