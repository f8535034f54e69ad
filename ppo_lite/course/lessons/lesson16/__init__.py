"""Lesson 16: when the actor is not the learner."""
