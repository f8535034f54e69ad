"""Lesson 15:"""
