"""Lesson 03:"""
