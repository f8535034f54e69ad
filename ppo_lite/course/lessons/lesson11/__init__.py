"""Lesson 11:"""
