CHANGES = {"SEED = 0": "SEED = 3", "start=0.9": "start=0"}
SHOWN = [r"stay 1\.00, climb 0\.00", "Lesson 00: 0 of 1 passed"]
NOT_SHOWN = []
