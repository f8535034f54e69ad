"""Lesson 00:"""
