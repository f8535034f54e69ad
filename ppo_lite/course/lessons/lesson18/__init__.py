"""Lesson 18: when PPO fails."""
