"""What a student might change in each lesson. See tests/notebooks/test_other_settings.py."""
