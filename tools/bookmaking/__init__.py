"""The steps of `tools/book.py`. docs/book.md says which file does what."""
