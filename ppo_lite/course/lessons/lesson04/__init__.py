"""Lesson 04:"""
