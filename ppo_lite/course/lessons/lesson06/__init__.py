"""Lesson 06:"""
