"""Lesson 01:"""
