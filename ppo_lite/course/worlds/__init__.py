"""The lessons' toy worlds, solved exactly where they can be, and their shared settings."""
