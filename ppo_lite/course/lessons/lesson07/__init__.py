"""Lesson 07:"""
