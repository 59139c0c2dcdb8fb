"""Recognise resting states that are not isolated, and grow them into connected sets."""

import numpy as np
from numpy.typing import NDArray
from scipy.sparse import coo_array
from scipy.sparse.csgraph import connected_components
from scipy.spatial import KDTree

from coevo.core.arrays import Doubles
from coevo.dynamics.equilibria.newton import Field, Mask
from coevo.dynamics.equilibria.result import DOT_SPACING, LANDMARK_SPACING, Curve, as_states

MAX_DOTS = 1000
MAX_LANDMARKS = 32
MAX_ROUNDS = 40
SINGULAR = 1e-6
# Dots this many spacings apart are neighbours.
REACH = 2.5
_PROBE = 0.01


def spread(field: Field, states: Doubles, spacing: float) -> Mask:
    """Pick states in order, leaving out any within `spacing` of one that was picked."""
    places = field.embedded(states)
    tree, picked, free = KDTree(places), np.zeros(len(states), bool), np.ones(len(states), bool)
    for index, place in enumerate(places):
        if free[index]:
            picked[index] = True
            free[tree.query_ball_point(place, spacing)] = False
    return picked


def on_continuum(field: Field, states: Doubles, random: np.random.Generator) -> Mask:
    """Whether a small step from each state can end at rest, neither back at it nor far away."""
    origins, ends = _neighbours(field, states, _PROBE, 3, random)
    distances = np.linalg.norm(field.embedded(ends) - field.embedded(states[origins]), axis=1)
    return np.isin(np.arange(len(states)), origins[(distances > _PROBE / 5) & (distances < 2 * _PROBE)])


def grown(field: Field, seeds: Doubles, budget: int, random: np.random.Generator) -> tuple[Doubles, float]:
    """Dots that cover the sets through these states, and their spacing, which widens as the sets need."""
    spacing = DOT_SPACING
    dots, explored = seeds[spread(field, seeds, 0.75 * spacing)], 0
    for _ in range(MAX_ROUNDS):
        while len(dots) > MAX_DOTS:
            spacing *= 1.5
            dots, explored = dots[spread(field, dots, 0.75 * spacing)], 0
        if explored == len(dots) or field.work > budget:
            break
        _, added = _neighbours(field, dots[explored:], spacing, 2, random)
        explored, dots = len(dots), np.vstack([dots, added])
        dots = dots[spread(field, dots, 0.75 * spacing)]
    return dots, spacing


def connected(field: Field, dots: Doubles, spacing: float) -> list[Curve]:
    pairs = KDTree(field.embedded(dots)).query_pairs(REACH * spacing, output_type="ndarray")
    links = coo_array((np.ones(len(pairs)), (pairs[:, 0], pairs[:, 1])), (len(dots), len(dots)))
    count, labels = connected_components(links, directed=False)
    return [_curve(field, dots[labels == label]) for label in range(count)]


def _curve(field: Field, dots: Doubles) -> Curve:
    dots = dots[np.lexsort(dots.T[::-1])]
    spacing = LANDMARK_SPACING - DOT_SPACING / 2
    while len(landmarks := dots[spread(field, dots, spacing)]) > MAX_LANDMARKS:
        spacing *= 1.25
    return Curve(as_states(dots), as_states(landmarks))


def _neighbours(
    field: Field, states: Doubles, distance: float, tries: int, random: np.random.Generator
) -> tuple[NDArray[np.intp], Doubles]:
    """Step both ways along directions in which the rates do not change, and settle.

    Returns the index of the state that each step left from, and the resting state that it reached.
    """
    _, sizes, directions = np.linalg.svd(field.pinned(field.linearised(states)))
    flat = sizes <= SINGULAR * np.maximum(sizes[:, :1], field.scale)
    weights = random.standard_normal((len(states), tries, field.shape.states)) * flat[:, None, :]
    # A curve has one direction, so one try is enough.
    origins, attempts = np.nonzero(
        np.arange(tries) < np.where(flat.sum(axis=1) > 1, tries, flat.any(axis=1))[:, None]
    )
    steps = (weights @ directions)[origins, attempts]
    steps *= distance / np.linalg.norm(steps, axis=1, keepdims=True)
    ends, resting = field.settled(
        np.vstack([states[origins] + steps, states[origins] - steps]), cautious=True
    )
    return np.tile(origins, 2)[resting], ends[resting]
