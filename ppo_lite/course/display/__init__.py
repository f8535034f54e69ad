"""Puts figures, widgets and animations on a notebook's page."""
