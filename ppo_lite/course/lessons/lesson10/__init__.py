"""Lesson 10: trust regions."""
