"""One module a page. A page shows an analysis and computes none."""
