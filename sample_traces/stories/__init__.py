"""The scripts of the sample traces. Every company, record and figure in them is made up."""
