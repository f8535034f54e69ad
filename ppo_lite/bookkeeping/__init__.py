"""What `train` does besides learning: checking arguments, recording, showing and resuming."""
