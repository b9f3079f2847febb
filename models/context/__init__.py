"""What each call held, what left it, and what was delivered. `Reconstruction` gathers it all."""
