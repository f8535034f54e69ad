CHANGES = {
    "seeds, epsilon = 8, 0.2": "seeds, epsilon = 1, 0.1",
    '{"calm": 0, "rain or wind": 10}': '{"still": 0, "breeze": 1, "gale": 4}',
    "total_steps=3_200": "total_steps=500",
    "episodes=128": "episodes=8",
    "start=1)": "start=0.9)",
    "visibility = 0.5": "visibility = 1",
    '{"IPPO": ippo, "MAPPO": mappo}': '{"local": ippo, "central": mappo}',
    '{"MAPPO": mappo, "recurrent MAPPO"': '{"central LSTM"',
}
SHOWN = [
    "Flames show 90% of the time",
    r"the IQM of 1 seed\.",
    r"gale: local \d+\.\d, central \d+\.\d\n",
    r"dashed line at 24\.1",
    "central LSTM",
    "Lesson 12: 0 of 4 passed",
]
NOT_SHOWN = ["calm", "8 seeds", "recurrent MAPPO"]
