CHANGES = {
    "seeds, epsilon, visibility = 5, 0.2, 0.5": "seeds, epsilon, visibility = 1, 0.1, 0.75",
    "total_steps=11_000": "total_steps=1_000",
    "episodes=256": "episodes=8",
    "start=0.5": "start=1",
    '    "IPPO": ippo,\n': "",
    '"MAPPO": mappo': '"central": mappo',
    '"IPPO, memory"': '"local LSTM"',
    '"MAPPO, memory"': '"central LSTM"',
}
SHOWN = [
    "Flames show 100% of the time",
    "3 kinds of team: the IQM of 1 seed",
    "local LSTM",
    r"central teammates at fires -?\d",
    "Playing: (central|local)",
    "Lesson 12: 0 of 4 passed",
]
NOT_SHOWN = ["IPPO", "MAPPO", "5 seeds", "four kinds", "LSTM teammates"]
