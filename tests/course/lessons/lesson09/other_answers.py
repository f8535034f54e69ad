import numpy as np


def explained_variance(predictions, targets):
    return 1 - np.var((predictions - targets).numpy()) / np.var(targets.numpy())
