"""What plain PPO does without. Each module extends a plain class, and none is needed to read it."""
