"""Judges an answer, and explains the verdict. Start at `checking`."""
