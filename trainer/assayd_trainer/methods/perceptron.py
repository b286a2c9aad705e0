"""Train one multilayer perceptron on inputs and targets of about unit size."""

import math
from dataclasses import dataclass
from itertools import pairwise
from typing import Literal, NamedTuple

import numpy as np
from scipy.linalg import lapack
from scipy.optimize import minimize

from assayd.arrays import Indices, Matrix, Vector

Activation = Literal["tanh", "logistic"]

_STEPS = 100
_SAMPLE_ROWS = 3000  # of more rows, this many find the way, and only the last steps take them all
_LAST_STEPS = 6
_ROUND = 4  # steps between two estimates of the decays


@dataclass(frozen=True)
class Perceptron:
    """A network's layout. Its weights are one vector, which `layers` cuts into matrices.

    Each matrix has a row per input and a last row of biases.
    """

    inputs: int
    hidden: tuple[int, ...]
    targets: int
    activation: Activation

    @property
    def shapes(self) -> list[tuple[int, int]]:
        return [(before + 1, after) for before, after in pairwise((self.inputs, *self.hidden, self.targets))]

    @property
    def size(self) -> int:
        return sum(map(math.prod, self.shapes))

    def layers(self, weights: Vector) -> list[Matrix]:
        layers, start = [], 0
        for rows, columns in self.shapes:
            layers.append(weights[start : start + rows * columns].reshape(rows, columns))
            start += rows * columns
        return layers

    def forward(self, layers: list[Matrix], inputs: Matrix) -> tuple[Matrix, list[Matrix]]:
        """The outputs, and what each layer read."""
        read = [inputs]
        for layer in layers[:-1]:
            sums = read[-1].dot(layer[:-1]) + layer[-1]
            read.append(np.tanh(sums) if self.activation == "tanh" else 0.5 + 0.5 * np.tanh(0.5 * sums))
        return read[-1].dot(layers[-1][:-1]) + layers[-1][-1], read

    def backward(self, layers: list[Matrix], read: list[Matrix], slopes: Matrix) -> list[Matrix]:
        """From a quantity's slopes by the outputs, its slopes by each layer's sums."""
        found = [slopes]
        for layer, units in zip(layers[:0:-1], read[:0:-1], strict=True):
            gain = 1 - units * units if self.activation == "tanh" else units * (1 - units)
            found.append(found[-1].dot(layer[:-1].T) * gain)
        return found[::-1]

    def jacobian(self, layers: list[Matrix], read: list[Matrix], scales: Vector) -> Matrix:
        """The slopes of the scaled outputs by the weights, (weights, targets x rows)."""
        rows = len(read[0])
        table = np.empty((self.size, self.targets, rows))
        for target, unit in enumerate(np.diag(scales)):
            start = 0
            for given, slopes in zip(read, self.backward(layers, read, unit[None]), strict=True):
                width = slopes.shape[1]
                stop = start + given.shape[1] * width
                np.multiply(given.T[:, None], slopes.T, table[start:stop, target].reshape(-1, width, rows))
                table[stop : stop + width, target] = slopes.T
                start = stop + width
        return table.reshape(len(table), -1)

    def groups(self, relevance: bool) -> Indices:
        """Which weights share a decay: a layer's, its biases, or those that leave one input."""
        numbers = np.zeros(self.size)
        layers = self.layers(numbers)
        for at, layer in enumerate(layers):
            layer[:-1], layer[-1] = 2 * at, 2 * at + 1
        if relevance:
            layers[0][:-1] = 2 * len(layers) + np.arange(self.inputs)[:, None]
        groups: Indices = np.unique(numbers, return_inverse=True)[1]
        return groups

    def start(self, generator: np.random.Generator) -> Vector:
        """Random weights that leave the units near their linear range."""
        return np.concatenate(
            [generator.normal(0, 0.5 / math.sqrt(shape[0]), shape).ravel() for shape in self.shapes]
        )


def fit_by_evidence(
    network: Perceptron, inputs: Matrix, targets: Matrix, weights: Vector, relevance: bool, stiff: bool
) -> tuple[Vector, float]:
    """Levenberg-Marquardt steps, between which the decays and the noise follow the evidence (MacKay 1992).

    It minimises sum(beta r^2) + sum(alpha w^2). With A = J'J + diag(alpha), a weight is determined by the
    data to the degree gamma = 1 - alpha inv(A)_ii; a group's alpha becomes sum(gamma) / sum(w^2), and
    beta (rows - sum(gamma)) / sum(r^2). Returns the weights and minus the log evidence.

    A `stiff` start holds the first layer small, and so finds the near-linear solutions that others miss.
    """
    alpha, beta = np.ones(len(weights)), np.full(network.targets, 100.0)
    alpha[: network.inputs * network.hidden[0]] = 100 if stiff else 1
    groups = network.groups(relevance)
    state, many = _Descent(weights, alpha, beta), len(inputs) > _SAMPLE_ROWS
    some = np.random.default_rng(0).permutation(len(inputs))[:_SAMPLE_ROWS] if many else slice(None)
    state = _descend(network, inputs[some], targets[some], groups, state, _STEPS)
    if many:
        state = _descend(network, inputs, targets, groups, state, _LAST_STEPS)
    return state.weights, state.cost


class _Descent(NamedTuple):
    weights: Vector
    alpha: Vector
    beta: Vector
    damping: float = 1.0
    cost: float = math.inf


def _descend(
    network: Perceptron, inputs: Matrix, targets: Matrix, groups: Indices, start: _Descent, steps: int
) -> _Descent:
    weights, alpha, beta, damping, cost = start
    rows, settled = len(inputs), 0

    def evaluate(trial: Vector) -> tuple[list[Matrix], list[Matrix], Matrix]:
        layers = network.layers(trial)
        outputs, read = network.forward(layers, inputs)
        return layers, read, outputs - targets

    def misfit(trial: Vector, errors: Matrix) -> float:
        return float(np.vecdot(errors.T, errors.T).dot(beta) + alpha.dot(trial * trial))

    layers, read, errors = evaluate(weights)
    for step in range(1, steps + 1):
        scales = np.sqrt(beta)
        jacobian = network.jacobian(layers, read, scales)
        curvature = jacobian.dot(jacobian.T)
        gradient = jacobian.dot((errors * scales).T.ravel()) + alpha * weights
        before = misfit(weights, errors)
        for _ in range(8):
            factor, failed = _cholesky(curvature, alpha + damping * beta.mean())
            if not failed:
                trial = weights - lapack.dpotrs(factor, gradient, lower=True)[0]
                state = evaluate(trial)
                if misfit(trial, state[2]) < before:
                    weights, (layers, read, errors), damping = trial, state, max(damping / 3, 1e-12)
                    break
            damping = min(damping * 5, 1e6)
        if step % _ROUND or step < 3 * _ROUND:
            continue
        factor, failed = _cholesky(curvature, alpha)
        if failed:
            break
        earlier = cost
        volume = 2 * np.log(factor.diagonal()).sum() - np.log(alpha).sum() - rows * np.log(beta).sum()
        cost = (misfit(weights, errors) + volume) / 2
        settled = settled + 1 if abs(cost - earlier) < 0.1 + 1e-4 * errors.size else 0
        if settled == 2:
            break
        inverse = lapack.dtrtri(factor, lower=True)[0]
        determined = (1 - alpha * np.vecdot(inverse.T, inverse.T)).clip(1e-9, 1)
        decays = np.bincount(groups, determined) / (np.bincount(groups, weights * weights) + 1e-300)
        # The estimates hold only near a minimum, so they may move no faster than the weights can follow.
        alpha = decays[groups].clip(alpha / 3, alpha * 3).clip(1e-4, 1e8)
        free = max(rows - determined.sum() / network.targets, 1e-3)
        beta = (free / (np.vecdot(errors.T, errors.T) + 1e-300)).clip(beta / 3, beta * 3).clip(max=1e8)
    return _Descent(weights, alpha, beta, damping, cost)


def _cholesky(curvature: Matrix, diagonal: Vector) -> tuple[Matrix, int]:
    system = curvature.copy()
    system.ravel()[:: len(system) + 1] += diagonal
    factor, failed = lapack.dpotrf(system.T, lower=True, overwrite_a=True)
    return factor, failed


def fit_with_decay(
    network: Perceptron, inputs: Matrix, targets: Matrix, weights: Vector, decay: float
) -> tuple[Vector, float]:
    """Minimise sum(r^2) + decay sum(w^2) by full-batch L-BFGS. Returns the weights and that cost."""

    def cost(trial: Vector) -> tuple[float, Vector]:
        layers = network.layers(trial)
        outputs, read = network.forward(layers, inputs)
        errors, gradient = outputs - targets, decay * trial
        for own, given, slopes in zip(
            network.layers(gradient), read, network.backward(layers, read, errors), strict=True
        ):
            own[:-1] += given.T.dot(slopes)
            own[-1] += slopes.sum(axis=0)
        return float(np.vdot(errors, errors) + decay * trial.dot(trial)) / 2, gradient

    found = minimize(
        cost, weights, jac=True, method="L-BFGS-B", options={"maxiter": 10 * _STEPS, "ftol": 1e-7}
    )
    return found.x, float(found.fun)
