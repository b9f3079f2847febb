"""What a trace is: its types, vocabularies and ids. Nothing here is an opinion."""
