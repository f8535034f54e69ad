"""Lesson 12:"""
