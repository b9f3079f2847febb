"""What a trace is held to: the policy, and the rules that findings are raised under."""
