CHANGES = {
    "hill.sample(coin, 4000)": "hill.sample(coin, 500)",
    "lambdas = torch.linspace(0, 1, 11)": "lambdas = torch.tensor([0.25, 0.75])",
    "total_steps=30_000": "total_steps=3_000",
    "lams = (0, 0.95)": "lams = (0.2, 0.5, 1)",
    "critic_step_counts = (1, 10)": "critic_step_counts = (3,)",
    "seeds = 8": "seeds = 1",
}
SHOWN = [
    r"The best λ is 0\.[27]5",
    r"λ=0\.2, critic ×3 \|",
    r"λ=1, critic ×3 \|",
    r"of 1 seed\b",
    "Lesson 02: 0 of 5 passed",
]
NOT_SHOWN = [r"λ=0\.95", "critic ×1", "8 seeds", "two lambdas"]
