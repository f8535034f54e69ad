import torch

HARMLESS = {"conjugate_gradient": {"1e-10 -> 1.03e-10"}}


def flat_grad(output, parameters):
    pieces = [torch.autograd.grad(output, p, create_graph=True)[0] for p in parameters]
    return torch.nn.utils.parameters_to_vector(pieces)


def fisher_vector_product(kl, parameters, vector):
    slopes = torch.autograd.grad(kl, parameters, create_graph=True)
    pieces = vector.split([p.numel() for p in parameters])
    weights = [piece.view_as(p) for piece, p in zip(pieces, parameters)]
    products = torch.autograd.grad(slopes, parameters, weights, retain_graph=True)
    return torch.hstack([product.ravel() for product in products])


def step_to_boundary(direction, product, delta):
    unit = direction / direction.norm()
    return unit / (float((unit * product(unit)).sum()) / 2 / delta) ** 0.5


def conjugate_gradient(product, g, iterations):
    x, direction = torch.zeros_like(g), g.clone()
    if not g.any():
        return x
    for _ in range(iterations):
        bent = product(direction)
        x += (g - product(x)) @ direction / (direction @ bent) * direction
        residual = g - product(x)
        if residual.norm() <= 1e-5:
            return x
        direction = residual - (residual @ bent) / (direction @ bent) * direction
    return x


def line_search(measure, step, delta):
    tries = [step * 0.8**k for k in range(10)]
    good = [x for x in tries if measure(x)[0] >= 0 and measure(x)[1] <= delta]
    return good[0] if good else 0 * step
