"""Lesson 05:"""
