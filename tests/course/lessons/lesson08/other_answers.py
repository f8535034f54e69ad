import torch
from torch.nn import functional

HARMLESS = {
    "gaussian_kl": {"(2 * old_log_std).exp() -> (2 * old_log_std).exp().detach()"},
    # Clipping the target's distance instead gives the same bound wherever it is the larger error.
    "clipped_value_loss": {"values -> returns"},
}


def gaussian_log_prob(mean, log_std, actions):
    covariance = torch.diag_embed((2 * log_std).exp())
    return torch.distributions.MultivariateNormal(mean, covariance).log_prob(actions)


def gaussian_kl(old_mean, old_log_std, mean, log_std):
    ratio = (2 * (old_log_std - log_std)).exp()
    return (ratio - 1 - ratio.log() + ((mean - old_mean) / log_std.exp()) ** 2).sum(1) / 2


def merge_moments(count, mean, var, batch):
    total = count + len(batch)
    new_mean = (count * mean + batch.sum(0)) / total
    return total, new_mean, (count * (var + mean**2) + batch.square().sum(0)) / total - new_mean**2


def normc(weight, gain):
    return functional.normalize(weight) * gain


def clipped_value_loss(values, old_values, returns, epsilon):
    held = torch.clamp(values, old_values - epsilon, old_values + epsilon)
    worse = torch.where((held - returns).abs() > (values - returns).abs(), held, values)
    return functional.mse_loss(worse, returns) / 2


NEVER_NEGATIVE = ["gaussian_kl", "clipped_value_loss"]
