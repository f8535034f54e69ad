"""Evaluating agents, and comparing ways to train them over many seeds."""
