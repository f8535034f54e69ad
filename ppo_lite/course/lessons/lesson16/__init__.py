"""Lesson 16:"""
