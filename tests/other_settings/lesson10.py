CHANGES = {
    "critic_learning_rate=0.01)": "critic_learning_rate=0.01, total_steps=2500)",
    "total_steps=3000": "total_steps=1000",
    "agents = 8": "agents = 1",
    "dampings = (0, 0.01, 0.1)": "dampings = (0.3, 2)",
    "counts = (1, 2, 5, 10, 20, 50)": "counts = (1, 3, 7)",
    "limit = 0.01": "limit = 0.004",
    "seeds = 12": "seeds = 2",
    "delta, damping = 0.01, 0.01": "delta, damping = 0.02, 0.1",
    '"TRPO": limited': '"TRPO, bolder": limited',
    '"policy gradient, same δ": partial(limited, iterations=1),': "",
}
SHOWN = [
    r"damping 0\.3 \| damping 2",
    r"1 \| 3 \| 3 \| 7",
    r"the model says 0\.004",
    r"IQM of 1 agent\.",
    "of 2 seeds",
    r"δ = 0\.02",
    "TRPO, bolder, before and after the line search",
    "Lesson 10: 0 of 5 passed",
]
NOT_SHOWN = ["no damping", r"says 0\.01", r"δ = 0\.01\b", "same δ", "12 seeds", "8 agents"]
