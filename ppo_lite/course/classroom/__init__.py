"""Hands the lessons out, and grades what comes back."""
