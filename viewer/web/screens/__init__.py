"""One module or package a page, each with a `show`. A page shows an analysis and computes none."""
