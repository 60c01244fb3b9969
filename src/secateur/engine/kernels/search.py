"""The best split of one column, whatever its kind."""

from typing import Any

from secateur.engine.kernels.compiler import inlined, wide
from secateur.engine.kernels.criteria import Criterion
from secateur.engine.kernels.cuts import search_cuts, search_cuts_and_blanks
from secateur.engine.kernels.levels import search_levels
from secateur.engine.kernels.scan import Terms
from secateur.engine.kernels.state import NO_GAIN, Rules, Workspace
from secateur.model.arrays import Ints
from secateur.model.tree import BY_SUBSET, LEFT


@inlined
def search_column(
    criterion: Criterion,
    items: Ints,
    facts: Any,
    found: Any,
    rules: Rules,
    terms: Terms,
    bar: float,
    work: Workspace,
) -> float:
    """Fill the candidate `found`, whose `n_present` is set. Gives the bar for the next column.

    Unless runners-up are wanted, a column need only be searched for what beats those before it.
    """
    found["merit"], found["low_side"], found["agreement"] = NO_GAIN, LEFT, 0.0
    n_present, direction = found["n_present"], wide(facts["direction"])
    if n_present == 0:
        return bar
    if rules.uses_surrogates:
        items = items[:n_present]
    if facts["test"] == BY_SUBSET:
        search_levels(criterion, criterion.as_classes(), items, terms, bar, facts, found, work)
    elif n_present < len(items):
        search_cuts_and_blanks(criterion, items, terms, bar, direction, found, work.arranged)
    else:
        search_cuts(criterion, items, terms, bar, direction, found)
    return bar if rules.n_runner_ups else max(bar, found["merit"] + terms.tolerance)
