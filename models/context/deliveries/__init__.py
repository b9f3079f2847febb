"""What each block gave the model of each artifact."""
