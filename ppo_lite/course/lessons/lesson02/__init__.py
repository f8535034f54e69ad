"""Lesson 02:"""
