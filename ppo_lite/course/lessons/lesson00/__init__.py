"""Lesson 00: getting started."""
