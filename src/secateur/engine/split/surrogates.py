"""Surrogates: splits of other columns that best imitate a node's own, for rows that lack it."""

from typing import Any

from secateur.engine.jit.marks import helper, inlined
from secateur.engine.presort.row_lists import ROW, TIED, end_of_run
from secateur.engine.split.guard import sum_units_by_row
from secateur.engine.split.scan import copies_of
from secateur.engine.split.search import count_present, send_rows, take_best, write_split
from secateur.engine.split.state import (
    MAX_SURROGATES,
    NO_GAIN,
    SPLIT_TIE,
    Output,
    Training,
    Workspace,
)
from secateur.model.arrays import Floats, Ints
from secateur.model.tree import BY_SUBSET, LEFT, RIGHT, UNDECIDED

MIN_ROWS = 2  # on each side of a surrogate's cut, as in rpart: one row could agree by chance


@helper
def add_surrogates(
    training: Training, primary: int, job: Any, work: Workspace, output: Output
) -> int:
    """Write the node's surrogates, best first, and send on the rows that they can place."""
    start, stop = job["start"], job["stop"]
    rows, is_barred = training.rows[start:stop], training.barred[job["barred"]]
    votes, left, right = work.votes, 0.0, 0.0
    for row in range(len(rows)):
        weight = training.weights[rows[row]] if len(training.weights) else 1.0
        left += weight * (work.sides[row] == LEFT)
        right += weight * (work.sides[row] == RIGHT)
        votes[row] = 0.0 if work.sides[row] == UNDECIDED else weight * (1 - 2 * work.sides[row])
    tolerance = SPLIT_TIE * (left + right)
    heavier = RIGHT if right > left + tolerance else LEFT

    for column in range(len(training.columns)):
        column_info, candidate = training.columns[column], work.candidates[column]
        candidate["adjusted_gain"] = NO_GAIN
        # A constrained column could break its constraint by standing in for another.
        if column == primary or column_info["direction"] or is_barred[column]:
            continue
        items = training.lists[column][start:stop]
        candidate["n_present"] = count_present(training, column, items, rows)
        present = items[: candidate["n_present"]]
        if column_info["test"] == BY_SUBSET:
            sides = work.category_sides[column_info["categories_start"] :]
            if column_info["is_guarded"] and len(work.units):
                sum_units_by_row(present, votes, votes, work.counts, work)
            agreed = _imitate_with_categories(
                present, work, heavier, column_info["is_guarded"], sides
            )
        else:
            agreed = _imitate_with_cut(present, votes, work.counts, tolerance, candidate)
        if agreed > max(left, right) + tolerance:  # else the heavier side is as good a guess
            candidate["adjusted_gain"], candidate["agreement"] = agreed, agreed / (left + right)
            candidate["gain"] = (agreed - max(left, right)) / min(left, right)
            candidate["missing_side"] = UNDECIDED

    n_surrogates = 0
    while n_surrogates < MAX_SURROGATES:
        column = take_best(work.candidates, tolerance)
        if column < 0:
            break
        write_split(training, column, start, stop, work, output)
        items, column_info = training.lists[column][start:stop], training.columns[column]
        send_rows(items, column_info, work.candidates[column], work.category_sides, work.sides)
        n_surrogates += 1
    return n_surrogates


@inlined
def _imitate_with_cut(
    items: Ints, votes: Floats, counts: Ints, tolerance: float, candidate: Any
) -> float:
    """The most weight that a cut sends the right way. A vote is + for left and - for right."""
    weight = balance = 0.0
    n_voters = 0
    for item in items:
        weight += abs(votes[item & ROW])
        balance += votes[item & ROW]
        n_voters += copies_of(counts, item & ROW) * (votes[item & ROW] != 0)
    # With the low rows sent left, the weight that agrees is weight / 2 + lead; sent right, - lead.
    best, lead, n_low = NO_GAIN, -balance / 2, 0
    for position in range(len(items) - 1):
        row = items[position] & ROW
        lead += votes[row]
        n_low += copies_of(counts, row) * (votes[row] != 0)
        if (
            abs(lead) > best + tolerance
            and not items[position + 1] & TIED
            and MIN_ROWS <= n_low <= n_voters - MIN_ROWS
        ):
            best = abs(lead)
            candidate["n_low"], candidate["low_side"] = position + 1, LEFT if lead > 0 else RIGHT
    return weight / 2 + best


@inlined
def _imitate_with_categories(
    items: Ints, work: Workspace, heavier: int, is_guarded: bool, sides: Ints
) -> float:
    """The weight that agrees when each category goes where most of it went."""
    agreed, start, run, votes = 0.0, 0, 0, work.votes
    while start < len(items):
        category = items[start : end_of_run(items, start)]
        weight = balance = 0.0
        for item in category:
            weight += abs(votes[item & ROW])
            balance += votes[item & ROW]
        sides[run] = _majority(balance, weight, heavier) if weight else UNDECIDED
        for item in category:
            vote, side = votes[item & ROW], sides[run]
            if is_guarded:  # a unit may not vouch for itself, or an id would agree perfectly
                unit_vote = vote / copies_of(work.counts, item & ROW)
                if len(work.units):
                    unit_vote = work.row_unit_sums[item & ROW]["weighted_y"]
                side = _majority(balance - unit_vote, weight, heavier)
            agreed += max(vote * (1 - 2 * side), 0.0)
        start, run = start + len(category), run + 1
    return agreed


@inlined
def _majority(balance: float, weight: float, heavier: int) -> int:
    if abs(balance) <= SPLIT_TIE * weight:
        return heavier
    return LEFT if balance > 0 else RIGHT
