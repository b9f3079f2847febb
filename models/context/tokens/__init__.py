"""Token estimates. They never use the input that a provider reported, so the gap between the two means something."""
