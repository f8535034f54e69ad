CHANGES = {
    "seeds, updates = 8, 48": "seeds, updates = 1, 4",
    "\nbeta = 0.5": "\nbeta = 2",
    "epsilon, epochs, lam = 0.2, 2, 0.95": "epsilon, epochs, lam = 0.1, 1, 0.5",
    "range(300)": "range(60)",
    '"the beach was good and noisy ."': '"the street was very ugly and very clean ."',
    'widget_prompt = "the train"': 'widget_prompt = "the hotel"',
}
SHOWN = [
    r"the IQM of 1 seed\.",
    r"After fine-tuning \(penalty, β = 2; first seed\)",
    r"clean\n\+1\.4",
    "likeliest response:\nthe hotel",
    r"PPO: -?\d\.\d\d\n",
    "Lesson 13: 0 of 5 passed",
]
NOT_SHOWN = [r"penalty, β = 0\.5", "8 seeds"]
