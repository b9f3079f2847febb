"""The words, colours and masking that the terminal, the reports and the pages share."""
