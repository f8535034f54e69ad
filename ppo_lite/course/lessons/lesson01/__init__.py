"""Lesson 01: the policy gradient."""
