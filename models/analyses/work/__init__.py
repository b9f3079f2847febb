"""Work that an agent reports, held against the calls that it made."""
