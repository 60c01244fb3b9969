"""What a split of a many-level column is worth on rows that did not help to choose it.

Each row is placed by the other rows of its level: it joins the side whose mean score is nearer to
theirs. A row that is alone in its level goes to the heavier side, as an unseen level would. Leaving
rows out one at a time needs no random numbers, so the result does not depend on their order.
"""

import numpy as np

from secateur.engine.kernels.compiler import helper, inlined, wide
from secateur.engine.kernels.criteria import Criterion
from secateur.engine.kernels.row_lists import ROW, starts_run
from secateur.engine.kernels.scan import Terms, copies_of, scan_between
from secateur.engine.kernels.state import NO_GAIN, SPLIT_TIE, Workspace
from secateur.model.arrays import Floats, Ints, Records
from secateur.model.tree import RIGHT

_Sums = tuple[float, float, float, float]  # the mass and the amount on the left, then on the right


@helper
def gain_out_of_sample(
    criterion: Criterion,
    items: Ints,
    run_sides: Ints,
    terms: Terms,
    gain: float,
    work: Workspace,
) -> float:
    """`run_sides` is the split, whose gain in sample is `gain`. `work.runs` has the runs' sums."""
    arranged = work.arranged[: len(items)]
    n_left = _place_by_others(
        items, work.runs, run_sides, criterion.mass, criterion.amount, terms.counts, arranged
    )
    if n_left == 0:
        return NO_GAIN
    held_out, _ = scan_between(criterion, arranged, n_left, n_left, 0.0, 0.0, wide(0))
    # The leaves will predict a contrast of sqrt(gain) where only sqrt(held_out) is real. Under
    # squared error that earns this much, and every smooth loss is nearly squared error.
    earned = 2 * np.sqrt(max(gain, 0.0) * max(held_out, 0.0)) - gain
    return min(earned, gain) if earned > terms.tolerance else NO_GAIN


@inlined
def _place_by_others(
    items: Ints,
    runs: Records,
    run_sides: Ints,
    mass: Floats,
    amount: Floats,
    counts: Ints,
    arranged: Ints,
) -> int:
    """Arrange the rows left side first. Gives its size, or 0 if the contrast is gone."""
    sums = (0.0, 0.0, 0.0, 0.0)
    for run in range(len(run_sides)):
        sums = _added(sums, runs[run]["mass"], runs[run]["amount"], run_sides[run] == RIGHT)
    middle, contrast = (sums[3] / sums[2] + sums[1] / sums[0]) / 2, _contrast(sums)
    is_right_heavier = sums[2] > sums[0] * (1 + SPLIT_TIE)

    sums, n_left, run = (0.0, 0.0, 0.0, 0.0), 0, -1
    for position in range(len(items)):  # with no branch, since each would be guessed wrong
        row = items[position] & ROW
        run += starts_run(items[position])
        level, share = runs[np.uint64(run)], 1 / copies_of(counts, row)
        others_mass = level["mass"] - mass[row] * share
        lean = (level["amount"] - amount[row] * share - middle * others_mass) * np.sign(contrast)
        is_clear = (others_mass > SPLIT_TIE * level["mass"]) & (
            abs(lean) > SPLIT_TIE * abs(contrast) * others_mass
        )
        is_right = (is_clear & (lean > 0)) | (is_right_heavier > is_clear)
        arranged[np.uint64(n_left)] = arranged[np.uint64(len(items) - 1 - position + n_left)] = row
        n_left += 1 - is_right
        sums = _added(sums, mass[row], amount[row], is_right)
    return n_left if 0 < n_left < len(items) and _contrast(sums) * contrast > 0 else 0


@inlined
def _added(sums: _Sums, mass: float, amount: float, is_right: bool) -> _Sums:
    left, right = 1.0 - is_right, 0.0 + is_right
    return (
        sums[0] + mass * left,
        sums[1] + amount * left,
        sums[2] + mass * right,
        sums[3] + amount * right,
    )


@inlined
def _contrast(sums: _Sums) -> float:
    return sums[3] / sums[2] - sums[1] / sums[0]
