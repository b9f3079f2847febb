"""What context costs, and how much of it was waste. All of it is hindsight."""
