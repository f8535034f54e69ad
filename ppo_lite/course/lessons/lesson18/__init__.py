"""Lesson 18:"""
