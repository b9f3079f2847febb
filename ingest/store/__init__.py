"""The store: one DuckDB file of facts, derived tables and notes."""
