"""Lesson 13:"""
