"""What the baselines have in common, so that each one's file holds only its paper."""
