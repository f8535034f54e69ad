CHANGES = {
    '"The film was", "I thought the book was", "Our dinner last night was", "The garden was"': (
        r'"<b>Café</b> $x^$ 寿司", "Tea"'
    ),
    "group_size, T = 4, 12": "group_size, T = 3, 5",
    "24, 0.001, 0.2": "3, 0.0001, 0.1",
    "beta=0.1": "beta=0.5",
    "torch.set_num_threads(2)": "torch.set_num_threads(1)",
}
SHOWN = [
    "The writer has 81,912,576 weights",
    r"'<b>Café</b> \$x\^\$ 寿司",
    r"β = 0\.5",
    "with 6 responses",
    "Lesson 17: 0 of 4 passed",
]
NOT_SHOWN = [r"β = 0\.1", "16 responses", "Could not load"]
