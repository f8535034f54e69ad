"""Lesson 17:"""
