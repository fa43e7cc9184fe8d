"""The update rules, written for the eye: one float64 vector, no guards, nothing fused."""

import math

import torch


def clip(a, bound):
    return torch.minimum(torch.maximum(a, -torch.as_tensor(bound)), torch.as_tensor(bound))


class Twin:
    """Holds the weights `x`. `lr` and `weight_decay` may be vectors, as groups make them."""

    def __init__(self, x, lr=1.0, weight_decay=0.0):
        self.x, self.lr, self.weight_decay = x.double(), lr, weight_decay
        self.vectors = {}
        self.add(offset=0)

    def add(self, **initial):
        self.vectors.update({k: torch.full_like(self.x, value) for k, value in initial.items()})

    def step(self, g, present=None):
        """`present` marks the weights that have a gradient."""
        present = torch.ones_like(self.x, dtype=torch.bool) if present is None else present
        new = self.play(torch.where(present, g.double(), 0), **self.vectors)
        moved = self.decayed() + self.lr * (new["offset"] - self.vectors["offset"])
        self.x = torch.where(present, moved, self.x)
        self.vectors.update({k: torch.where(present, new[k], self.vectors[k]) for k in new})

    def decayed(self):
        return self.x * (1 - self.lr * self.weight_decay)


class COCOB(Twin):
    def __init__(self, x, alpha=100, **common):
        super().__init__(x, **common)
        self.alpha = alpha
        self.add(L=1e-8, A=0, R=0, theta=0)

    def play(self, g, offset, L, A, R, theta):
        L = torch.maximum(L, g.abs())
        A = A + g.abs()
        R = torch.relu(R - g * offset)
        theta = theta - g
        u = theta * (L + R) / (L * torch.maximum(A + L, self.alpha * L))
        return {"offset": u, "L": L, "A": A, "R": R, "theta": theta}


class Recursive(Twin):
    def __init__(
        self, x, initial_wealth=1, inner="scinol", inner_wealth=1, eta=None, average=False, **common
    ):
        super().__init__(x, **common)
        self.W, self.G, self.N = initial_wealth, 1e-8, 0
        self.inner, self.inner_wealth, self.average = getattr(self, inner), inner_wealth, average
        self.eta = eta or {"scinol": 0.1, "ons": 0.5 / (0.5 - 0.25 * math.log(3))}[inner]
        self.add(v=0, a=0, R=0, S=0, Q=1e-8, m=1e-8, w=inner_wealth, b=0)

    def play(self, g, offset, v, a, **inner_state):
        norm = g.abs().sum()
        self.G = max(self.G, norm)
        c = clip(v, 0.5) @ g / self.G
        self.W = self.W * (1 - c)
        new = self.inner(0.5 * g / (1 - c), v, **inner_state)
        u = self.W * clip(new["v"], 0.5)
        if self.average:
            self.N = 0.9 * self.N + norm**2
            a = a + norm**2 / self.N * (u - a) if self.N else a
        return {**new, "a": a, "offset": a + u}

    def scinol(self, z, v, R, S, Q, m, **_):
        y = clip(z, m)
        m = torch.maximum(m, z.abs())
        y[y * (v - clip(v, 0.5)) < 0] = 0
        R, Q, S = R - v * y, Q + y**2, S + y
        s = torch.minimum(1 / torch.sqrt(Q + m**2), self.eta / m)
        v = clip(-S * s, 1) * (s / 2) * (R + self.inner_wealth * m)
        return {"v": v, "R": R, "S": S, "Q": Q, "m": m}

    def ons(self, z, v, w, b, Q, m, **_):
        y = z / self.G
        m = torch.maximum(m, y.abs())
        y[y * (v - clip(v, 0.5)) < 0] = 0
        w = w - v * y
        h = y / ((1 - b * y) * m)
        Q = Q + h**2
        b = clip(b - self.eta * h / Q, 0.5)
        return {"v": b * w, "w": w, "b": b, "Q": Q, "m": m}


def orthogonal(matrix):
    """What five Newton-Schulz rounds do, done to the singular values themselves."""
    U, s, Vh = torch.linalg.svd(matrix, full_matrices=False)
    s = s / s.norm()
    for _ in range(5):
        s = 3.4445 * s - 4.7750 * s**3 + 2.0315 * s**5
    return 0.2 * math.sqrt(max(matrix.shape)) * (U * s) @ Vh


class Bettor:
    def __init__(self, wealth):
        self.W, self.Q, self.n, self.h = wealth, 0, 0, 0

    def settle(self, h, t, pace):
        self.n, self.h = self.n + (h * self.h < 0), h
        self.Q = 0.95 * self.Q + 0.05 * h**2
        c = max(-2, min(2, h / math.sqrt(self.Q / (1 - 0.95**t))))
        self.W *= math.exp(pace * ((self.n + 100) ** -0.5 - c) / (2 * math.sqrt(max(self.n, 1))))


class Wager(Twin):
    """`parts` gives the shape and role of each parameter in x."""

    def __init__(self, x, parts, total_steps=None, initial_wealth=1e-6, **common):
        super().__init__(x, **common)
        self.parts, self.T, self.t = parts, total_steps, 0
        self.bettors = {role: Bettor(initial_wealth) for _, role in parts}
        self.add(m=0, v=0, path=0)

    def split(self, vector):
        return vector.split([shape.numel() for shape, _ in self.parts])

    def spread(self, value_of_role):
        return torch.cat([self.x.new_full([s.numel()], value_of_role(r)) for s, r in self.parts])

    def play(self, g, offset, m, v, path):
        t, T = self.t, self.T
        pace = max(0, 1 - t / T) if T else min(1, math.sqrt(100 / (t + 1)))
        for role, bettor in self.bettors.items():
            if h := float(path @ (self.lr * g * self.spread(role.__eq__))):
                bettor.settle(h, t, pace)
        path = path * self.spread(lambda role: self.bettors[role].n > 0 or pace < 0.75)
        W = self.spread(lambda role: self.bettors[role].W)

        self.t += 1
        m, v = 0.9 * m + 0.1 * g, 0.99 * v + 0.01 * g**2
        nesterov = 0.9 * m + 0.1 * g
        d = nesterov / (v.sqrt() + 1e-8) * math.sqrt(1 - 0.99**self.t) / (1 - 0.9 ** (self.t + 1))
        pieces = zip(self.parts, self.split(d), self.split(nesterov), strict=True)
        for (shape, role), piece, ahead in pieces:
            if role == "hidden" and ahead.any():
                piece.copy_(orthogonal(ahead.view(shape[0], -1)).flatten())
        path = path - pace * (d + self.weight_decay * self.x)
        return {"offset": W * path, "m": m, "v": v, "path": path}

    def decayed(self):
        return self.x  # the decay is in the path
