"""What every task family shares: errors, seeds, policies, metrics and vector primitives."""
