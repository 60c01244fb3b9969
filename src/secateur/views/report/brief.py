"""The opening of the report: in plain sentences, what the tree decides, why, and how well."""

from __future__ import annotations

from collections.abc import Iterator
from statistics import NormalDist
from typing import Any

import numpy as np

from secateur.model.conditions import branches
from secateur.model.fitted import Model
from secateur.views.findings import TAIL, Estimate, Findings, shift_text
from secateur.views.intervals import wilson
from secateur.views.phrases import count_of, figure, listed, plain
from secateur.views.summaries import decision_text, percent, rows_name, value_digits
from secateur.views.survival import time_text

_COLUMNS_NAMED = 4


def what_it_decides(model: Model) -> str:
    task, target, size = model.task, plain(model.task.target_name), model.n_leaves
    answer = f"an estimate of the {task.statistic} of {target}"
    if task.classes is not None:
        names = [plain(label) for label in task.classes]
        choices = " or ".join(names) if len(names) <= 4 else f"one of {len(names):,} classes"
        answer = f"one answer for {target}: {choices}"
    elif model.follow_up:
        event = f" ({plain(task.event_name)})" if task.event_name else ""
        answer = f"a curve of how long its cases stay free of the event{event}"
    elif task.name == "rate":
        answer = f"a rate of {target} per {'unit of exposure' if task.has_exposure else 'row'}"
    if size == 1:
        return f"This tree has no split, so every case gets the same. It gives {answer}."
    depth = max(branch.depth for branch in branches(model.top(5000)))
    shares = model.importances(False)
    used = [plain(model.schema.names[x]) for x in np.argsort(-shares) if x in model.used_columns]
    named = used[:_COLUMNS_NAMED] if len(used) > _COLUMNS_NAMED + 1 else used
    others = [count_of(len(used) - len(named), "other column")] if named != used else []
    questions = f"at most {count_of(depth, 'question')}" if size <= 5000 else "questions"
    questions = "one question" if size == 2 else questions
    return (
        f"This tree sorts each case into one of {size:,} groups, its leaves, by asking {questions} "
        f"about {listed(named + others)}. Each group gets {answer}."
    )


def how_groups_differ(model: Model) -> str:
    task, leaves, tree = model.task, model.leaves, model.tree
    if model.n_leaves == 1 or tree.value.shape[1] > 2:
        return ""
    index = task.shown_index(model, 0)
    lowest, highest = leaves[np.argsort(tree.value[leaves, index], kind="stable")[[0, -1]]]

    def shown(node: int) -> str:
        value = tree.value[node, index]
        return figure(value, value_digits(model)) if task.classes is None else percent(value)

    if model.follow_up:
        medians = (model.curve(node).median for node in (lowest, highest))
        best, worst = (figure(x) if x < np.inf else "not reached" for x in medians)
        return (
            f"The hazard runs from {shown(lowest)} times that of all cases in group [{lowest}], to "
            f"{shown(highest)} times in [{highest}]. The median {time_text(model)} until the "
            f"event is {best} in the first and {worst} in the second."
        )
    return (
        f"The {task.quantity(index)} runs from {shown(lowest)} in group [{lowest}] to "
        f"{shown(highest)} in [{highest}]. Over all cases it is {shown(0)}."
    )


def why(model: Model) -> Iterator[str]:
    """How a group's mix of classes becomes its answer."""
    task, classes = model.task, model.task.classes
    if classes is None or len(classes) < 2:
        return
    if len(classes) > 2:
        rule = "its likeliest class" if task.costs is None else "the class of least expected cost"
        yield f"A group is given {rule}."
    else:
        index = task.shown_index(model, 0)
        case, other = _named(classes[index]), _named(classes[1 - index])
        if task.operating_point:
            yield decision_text(model)
        elif task.costs is None:
            yield f"A group is called {case} if more than half of its cases are expected to be."
        else:
            missed, alarm = task.costs[index, 1 - index], task.costs[1 - index, index]
            yield (
                f"Calling a {case} case {other} was set to cost {figure(missed)}, and calling a "
                f"{other} case {case} {figure(alarm)}. So a group is called {case} once its "
                f"probability of {case} passes {percent(alarm / (alarm + missed))}"
                + (f", even if most of its cases are {other}." if missed > alarm else ".")
            )
        flagged = model.leaves[model.predictions[model.leaves] == classes[index]]
        share = percent(model.tree.count[flagged].sum() / model.tree.count[0])
        if len(flagged):
            are = "group is" if len(flagged) == 1 else "groups are"
            yield f"{len(flagged):,} {are} called {case}, with {share} of the {rows_name(model)}."
        else:
            riskier = model.leaves[
                model.tree.value[model.leaves, index] > model.tree.value[0, index]
            ]
            yield f"No group is called {case}."
            if len(riskier):
                yield "So the tree serves only to rank cases by their risk."
                parts = model.tree.count, model.tree.totals[:, index]
                rows, cases = (percent(min(x[riskier].sum() / (x[0] or 1), 1)) for x in parts)
                yield (
                    f"The groups of above-average risk hold {rows} of the {rows_name(model)}, and "
                    f"{cases} of the {case} cases among them."
                )
    if model.tree.weight[0] != model.tree.count[0]:
        yield "The rows have weights, and the probabilities and rates here follow them."
    if priors := model.settings.priors:
        mix = listed([f"{percent(x)} {plain(label)}" for label, x in [*priors.items()][:8]])
        yield f"The probabilities are for a population that is {mix}, whatever the rows were."


def _named(label: Any) -> str:
    """A class that is a number would run into the figures around it."""
    text = plain(label)
    return text if text[:1].isalpha() else f"“{text}”"


def how_well(model: Model, found: Findings) -> Iterator[str]:
    figures, classes = found.figures, model.task.classes

    def stated(name: str, estimate: Estimate | None = None) -> str:
        value, interval = (estimate or figures[name]).texts(name)
        return f"{value} ({interval})" if interval else value

    def has(name: str) -> bool:
        return name in figures and not np.isnan(figures[name].value)

    if classes is not None and found.positive is not None:
        case, other = _named(classes[found.positive]), _named(classes[1 - found.positive])
        if not has("sensitivity"):
            yield f"There was no {case} case among these rows."
        elif has("precision"):
            yield f"It catches {stated('sensitivity')} of the {case} cases."
        else:
            yield f"It calls none of these cases {case}, and so catches none."
        if has("specificity") and (has("precision") or not has("sensitivity")):
            value, low, high = figures["specificity"]
            alarms = stated("specificity", Estimate(1 - value, 1 - high, 1 - low))
            yield f"It wrongly calls {alarms} of the {other} cases {case}."
        if has("precision") and has("sensitivity"):
            yield f"Of the cases that it calls {case}, {stated('precision')} are {case}."
        if has("auc"):
            yield f"Its AUC is {stated('auc')}: 0.5 is chance, and 1 ranks every {case} case first."
    elif has("accuracy"):
        yield f"It gives the right class for {stated('accuracy')} of the cases."
    if has("cost"):
        yield f"Its mistakes cost {stated('cost')} for each case."
    if has("share_at_or_below"):
        yield f"{stated('share_at_or_below')} of the cases were at or below their prediction."
    if has("concordance"):
        yield (
            f"Its concordance is {stated('concordance')}: how often, of two cases, the one that "
            "has the event first is given the higher hazard. 0.5 is chance."
        )
    is_central = "share_at_or_below" not in figures
    if has("mae") and is_central:
        yield f"On average it is off by {stated('mae')}."
    if has("r2") and is_central:
        yield f"Its R² is {stated('r2')}: 0 is no better than the mean, and 1 is perfect."
    if has("observed_over_expected"):
        yield f"The actual total was {stated('observed_over_expected')} times what it expected."
    if has("explained"):
        yield f"It explains {stated('explained')} of the variation (deviance) among cases."
    if has("psi") and not found.is_optimistic:
        psi = figures["psi"].value
        verdict = shift_text(psi, found.psi_by_chance)
        yield f"In how these rows spread over the groups, there is {verdict} (PSI {psi:.3f})."
    yield from found.remarks


def own_findings(model: Model) -> Findings:
    """What the rows in the tree's own nodes say, for a report that has no evaluation."""
    tree, leaves, classes = model.tree, model.leaves, model.task.classes
    basis = f"This tree was scored on its {tree.count[0]:,} {rows_name(model)}."
    if classes is None:
        left = float(tree.risk[leaves].sum() / tree.risk[0]) if tree.risk[0] else np.nan
        name = "r2" if model.settings.criterion == "squared_error" else "explained"
        return Findings(basis, not model.before_refit, {name: Estimate(1 - left)})

    with np.errstate(all="ignore"):
        dispersion = 1.0 if tree.dispersion is None else tree.dispersion[0]
        sizes = tree.totals[leaves] * tree.effective_count[0] / dispersion / tree.weight[0]
        totals = tree.totals[leaves] * np.nan_to_num(tree.value[0] / tree.totals[0], posinf=0)
    is_decided = model.predictions[leaves, None] == classes

    def share(is_counted: Any, is_among: Any) -> Estimate:
        is_among = np.broadcast_to(is_among, totals.shape)
        if not totals[is_among].any():
            return Estimate(np.nan)
        value = min(float(totals[is_counted & is_among].sum() / totals[is_among].sum()), 1.0)
        return Estimate(value, *map(float, wilson(value, sizes[is_among].sum(), TAIL)))

    if len(classes) != 2:
        return Findings(basis, not model.before_refit, {"accuracy": share(is_decided, True)})
    index = model.task.shown_index(model, 0)
    is_case = np.arange(2) == index
    # A case outranks the others in less likely leaves, and half of those in equally likely ones.
    rank = np.unique(tree.value[leaves, index], return_inverse=True)[1]
    cases, others = (np.bincount(rank, totals[:, x]) for x in (index, 1 - index))
    with np.errstate(all="ignore"):
        auc = float(cases @ (others.cumsum() - others / 2) / cases.sum() / others.sum())
    figures = {
        "auc": Estimate(auc),
        "sensitivity": share(is_decided, is_case),
        "specificity": share(is_decided, ~is_case),
        "precision": share(is_case, is_decided[:, [index]]),
    }
    return Findings(basis, not model.before_refit, figures, index)


def validation_text(model: Model) -> str:
    """What the folds that chose the size say of new rows."""
    curve, entry, path = model.path.curve, model.entry, model.path
    if curve is None or entry is None or entry == len(path.alphas) - 1:
        return ""
    loss, reach = curve.loss[entry], -NormalDist().inv_cdf(TAIL) * curve.se[entry]
    *estimate, root = path.in_user_units([loss, max(loss - reach, 0), loss + reach, curve.loss[-1]])
    value, interval = Estimate(*estimate).texts()
    gain = 1 - curve.loss[entry] / (curve.loss[-1] or 1)
    smallest = "no split" if path.n_leaves[-1] == 1 else "the given splits alone"
    return (
        f"On rows held out while the size was chosen, trees of this size had a loss "
        f"({model.task.risk_name}) of {value} ({interval}). That is {abs(gain):.0%} "
        f"{'less' if gain >= 0 else 'more'} than the {figure(root, 3)} of {smallest}."
    )
