"""Lesson 10:"""
