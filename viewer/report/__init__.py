"""What leaves inview as a file: postmortems, tables, and results for CI."""
