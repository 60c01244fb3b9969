"""Slow, plain twins of the engine, in exact arithmetic wherever the loss allows it."""

import itertools
import math
from collections import Counter
from fractions import Fraction


def squared_error(pairs):
    """The least summed loss of (target, weight) pairs. So are the others."""
    mean = sum(y * w for y, w in pairs) / Fraction(sum(w for _, w in pairs))
    return sum(w * (y - mean) ** 2 for y, w in pairs)


def class_weights(pairs):
    totals = Counter()
    for y, w in pairs:
        totals[y] += w
    return list(totals.values())


def gini(pairs):
    totals = class_weights(pairs)
    return sum(totals) - sum(total**2 for total in totals) / Fraction(sum(totals))


def entropy(pairs):
    totals = class_weights(pairs)
    return sum(total * math.log2(sum(totals) / total) for total in totals)


def error(pairs):
    return sum(class_weights(pairs)) - max(class_weights(pairs))


def pinball(pairs, level=Fraction(1, 4)):
    return min(
        sum(w * max(level * (y - value), (level - 1) * (y - value)) for y, w in pairs)
        for value, _ in pairs
    )


def absolute_error(pairs):
    return 2 * pinball(pairs, Fraction(1, 2))


def poisson(pairs):
    mean = sum(y * w for y, w in pairs) / Fraction(sum(w for _, w in pairs))
    return sum(w * y * math.log(y / mean) for y, w in pairs if y)


def tweedie(pairs, power=1.3):
    mean = sum(y * w for y, w in pairs) / Fraction(sum(w for _, w in pairs))
    a, b = 2 - power, 1 - power
    return sum(w * (float(y) ** a - float(mean) ** a) for y, w in pairs) / (a * b)


def gamma(pairs):
    mean = sum(y * w for y, w in pairs) / Fraction(sum(w for _, w in pairs))
    return sum(w * math.log(mean / y) for y, w in pairs)


def divisions(values):
    """Every legal set of values to send left, in the order that breaks ties. None is a blank."""
    present = sorted({value for value in values if value is not None})
    blank = [None] if None in values else []
    if present and isinstance(present[0], str):
        levels = present + blank
        for size in range(1, len(levels)):
            yield from map(set, itertools.combinations(levels, size))
        return
    for n_low in range(1, len(present)):
        yield set(present[:n_low])
        if blank:
            yield {*present[:n_low], None}
    if blank and present:
        yield set(present)


def best_split(columns, pairs, rows, loss, min_leaf):
    """The least loss after one split of these rows, and its left rows; None if none is legal."""
    best, tolerance = None, 1e-11 * loss([pairs[row] for row in rows])
    for column in columns:
        for low in divisions([column[row] for row in rows]):
            left = [row for row in rows if column[row] in low]
            right = [row for row in rows if column[row] not in low]
            if min(len(left), len(right)) >= min_leaf:
                after = loss([pairs[row] for row in left]) + loss([pairs[row] for row in right])
                if best is None or after < best[0] - tolerance:
                    best = after, left
    return best


def least_risks(risk, children, node=0):
    """The least risk for each number of leaves, from a list of every subtree."""

    def subtrees(node):
        found = [(1, risk[node])]
        if children[node]:
            for parts in itertools.product(*map(subtrees, children[node])):
                found.append((sum(size for size, _ in parts), sum(cost for _, cost in parts)))
        return found

    least = {}
    for size, cost in subtrees(node):
        least[size] = min(cost, least.get(size, cost))
    return least


def lower_envelope(least):
    """(alpha, leaves, risk) of the smallest optimal subtree, from alpha 0 up."""
    size = min(least, key=lambda size: (least[size], size))
    path = [(0, size, least[size])]
    while size > min(least):
        alpha, size = min(
            (Fraction(least[fewer] - least[size]) / (size - fewer), fewer)
            for fewer in least
            if fewer < size
        )
        path.append((alpha, size, least[size]))
    return path
