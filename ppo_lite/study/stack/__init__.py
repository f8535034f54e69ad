"""Train many seeds at once, with their weights stacked along a first axis of S runs.

The networks are so small that most of a lone run's time is PyTorch's cost for each call, and the
runs of a stack share those calls. They share nothing else: each run draws the random numbers that
`train` would draw for its seed, and takes the same steps, up to rounding.

    training       the loop, and the scoring after it
    generators     each run's random numbers
    environments   every run's N environments
    networks       the stacked actors and critics
    updating       an update of every run, with its `minibatches` and `optimizers`
"""
