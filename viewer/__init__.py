"""What a person looks at: the command line and the pages. Its modules are internal."""
