"""What left the window, whether it should have, and what would have to go in a smaller one."""
