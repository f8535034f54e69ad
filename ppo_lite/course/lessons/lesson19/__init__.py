"""Lesson 19:"""
