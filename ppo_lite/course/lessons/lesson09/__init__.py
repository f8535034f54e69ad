"""Lesson 09:"""
