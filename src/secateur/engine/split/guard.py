"""What a split of a many-level column is worth on rows that did not help to choose it.

Each row is placed by the other units of its level: it joins the side whose mean score is nearer to
theirs. A unit that is alone in its level goes to the heavier side, as an unseen level would.
Leaving units out one at a time needs no random numbers, so their order does not matter.
"""

import numpy as np

from secateur.engine.jit.compiler import helper, inlined, wide
from secateur.engine.presort.row_lists import ROW, end_of_run, starts_run
from secateur.engine.split.criteria import Criterion
from secateur.engine.split.scan import Terms, copies_of, scan_between
from secateur.engine.split.state import NO_GAIN, SPLIT_TIE, Workspace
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
    if len(work.units):
        sum_own_units(items, criterion.mass, criterion.amount, terms.counts, work)
    n_left = _place_by_others(
        items,
        work.runs,
        run_sides,
        criterion.mass,
        criterion.amount,
        terms.counts,
        work.own_sums,
        arranged,
    )
    if n_left == 0:
        return NO_GAIN
    held_out, _ = scan_between(criterion, arranged, n_left, n_left, 0.0, 0.0, wide(0))
    # The leaves will predict a contrast of sqrt(gain) where only sqrt(held_out) is real. Under
    # squared error that earns this much, and every smooth loss is nearly squared error.
    earned = 2 * np.sqrt(max(gain, 0.0) * max(held_out, 0.0)) - gain
    return min(earned, gain) if earned > terms.tolerance else NO_GAIN


@helper
def sum_own_units(items: Ints, mass: Floats, amount: Floats, counts: Ints, work: Workspace) -> None:
    """Fill `work.own_sums`. Else the copies of a row, or its group, would vouch for it."""
    start = 0
    while start < len(items):
        level = items[start : end_of_run(items, start)]
        for item in level:
            unit = work.unit_sums[max(work.units[item & ROW], 0)]
            unit["mass"] = unit["amount"] = 0.0
        for item in level:
            if work.units[item & ROW] >= 0:
                unit = work.unit_sums[work.units[item & ROW]]
                unit["mass"] += mass[item & ROW]
                unit["amount"] += amount[item & ROW]
        for item in level:
            row, own = item & ROW, work.own_sums[item & ROW]
            if work.units[row] >= 0:
                unit = work.unit_sums[work.units[row]]
                own["mass"], own["amount"] = unit["mass"], unit["amount"]
            else:
                copies = copies_of(counts, row)
                own["mass"], own["amount"] = mass[row] / copies, amount[row] / copies
        start += len(level)


@inlined
def _place_by_others(
    items: Ints,
    runs: Records,
    run_sides: Ints,
    mass: Floats,
    amount: Floats,
    counts: Ints,
    own_sums: Records,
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
        own_mass, own_amount = mass[row] * share, amount[row] * share
        if len(own_sums):
            own_mass, own_amount = own_sums[row]["mass"], own_sums[row]["amount"]
        others_mass = level["mass"] - own_mass
        lean = (level["amount"] - own_amount - middle * others_mass) * np.sign(contrast)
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
