"""Lesson 14:"""
