"""Lesson 08:"""
