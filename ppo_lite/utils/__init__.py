"""General helpers that know nothing of PPO: checks on input, seeding, and writing files."""
