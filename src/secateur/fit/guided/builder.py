"""The guided builder: splits from the teacher's predictions, within limits on the real rows."""

from __future__ import annotations

from dataclasses import dataclass
from typing import ClassVar

import numpy as np

from secateur.engine.grow.greedy import GreedyBuilder
from secateur.engine.grow.grower import Grower
from secateur.engine.grow.rollouts import GREEDY, Choice, SplitEvaluator, search_by_rollouts
from secateur.engine.grow.start import Placed, place_start, repeat_start
from secateur.engine.grow.structure import Grown
from secateur.engine.predict import read_only_floats
from secateur.engine.presort.columns import sort_columns
from secateur.engine.target import Sample
from secateur.engine.workers import Workers
from secateur.fit.guided.estimates import Smoothed, estimate_on_real_rows
from secateur.fit.guided.responses import Response, response_of
from secateur.fit.guided.synthetic import with_synthetic_rows
from secateur.fit.guided.teacher import Teacher
from secateur.model.arrays import Floats, Ints, Records
from secateur.model.schema import Schema
from secateur.settings import GUIDED_LEAVES

_RUNNER_UPS = 3  # the columns, besides the best, whose splits are grown out at each node
_WEAKEST_GAIN = 0.2  # that is grown out, as a share of the weakest that the greedy tree would keep


@dataclass(frozen=True, eq=False, kw_only=True)
class GuidedBuilder(GreedyBuilder):
    schema: Schema
    units: Ints | None
    seed: int

    can_share_threads: ClassVar[bool] = False

    def build(self, sample: Sample, workers: Workers) -> Grown:
        response, rng = response_of(self.target), np.random.default_rng(self.seed)
        observed = response.observed(sample.rows)
        if (observed == observed[0]).all():  # there is nothing to teach
            return super().build(sample, workers)
        workers = workers.inline()
        real = self.grower(sample, workers)
        start = place_start(real, self.start)
        for piece in real.pieces:
            self.columns.tidy_cuts(piece.splits)

        smoothed = self._smoothed(response, sample, rng, workers)
        student, scratch = self._students(real, response, smoothed, rng, workers)
        start = repeat_start(student, start)
        max_leaves = self.settings.max_leaves or max(GUIDED_LEAVES, len(start.leaves()))
        evaluator = _RunnerUps(student, scratch, int(max_leaves), start)
        structure, is_given = search_by_rollouts(
            evaluator, start, np.zeros(max_leaves), lambda share: workers.advance(share / 2)
        )
        self.columns.tidy_cuts(structure.splits)
        grown = estimate_on_real_rows(structure, response, sample, smoothed, self.columns)
        grown.nodes["is_given"] = is_given
        return grown

    def _smoothed(
        self, response: Response, sample: Sample, rng: np.random.Generator, workers: Workers
    ) -> Smoothed:
        rows = sample.rows
        teacher = Teacher(self.columns, response, sample, self.units, rng, workers)
        counts = np.ones(len(rows), int) if sample.counts is None else sample.counts[rows]
        real, is_kept = self.columns.table[rows], self.columns.column_info["is_guarded"]
        table, sources = with_synthetic_rows(real, counts, is_kept, teacher, rng)
        means = teacher.predict(table, lambda share: workers.advance(share / 2))
        weights = response.weights[rows[sources]]
        weights[: len(rows)] *= counts
        return Smoothed(table, rows[sources], len(rows), *response.in_criterion(means, weights))

    def _students(
        self,
        real: Grower,
        response: Response,
        smoothed: Smoothed,
        rng: np.random.Generator,
        workers: Workers,
    ) -> list[Grower]:
        """Two growers on the smoothed rows, whose limits on size and events are of real ones."""
        target, entries = response.as_target(smoothed.means, smoothed.weights, rng)
        sources = smoothed.sources[entries]
        is_real = (entries < smoothed.n_real) & np.append(True, entries[1:] > entries[:-1])
        units = sources if self.units is None or self.units.min() < 0 else self.units[sources]
        columns = sort_columns(
            read_only_floats(smoothed.table[entries]),
            self.schema,
            workers,
            level_guard=bool(self.settings.level_guard),
            units=units,
            rounding=self.columns.rounding,
        )
        # The kernel needs every size above 0. So a real row outweighs all the others together.
        counts, events, real_size = real.training.counts, real.training.events, len(entries)
        sizes = np.where(is_real, real_size * (counts[sources] if len(counts) else 1), 1)
        params = real.params._replace(
            min_leaf=real.params.min_leaf * real_size, min_split=real.params.min_split * real_size
        )
        sample = Sample.of(np.ones(len(entries), np.int8))
        events = events[sources] * is_real if len(events) else events
        return [
            Grower(
                columns,
                target,
                sample,
                params,
                workers,
                events=events,
                barred=self.start.barred,
                sizes=sizes,
            )
            for _ in range(2)
        ]


class _RunnerUps(SplitEvaluator):
    """Tries the best split of each of the next few columns."""

    def __init__(self, source: Grower, scratch: Grower, max_leaves: int, start: Placed) -> None:
        super().__init__(source, scratch, max_leaves)
        gains = [-np.diff(self.least_risks(leaf.job, GREEDY)) for leaf in start.leaves()]
        strongest = np.sort(np.concatenate(gains))[::-1][: max_leaves - len(gains)]
        if 0 < len(strongest) == max_leaves - len(gains):
            params = source.params._replace(min_gain=max(_WEAKEST_GAIN * float(strongest[-1]), 0.0))
            source.params = scratch.params = params
        n_runner_ups = min(_RUNNER_UPS, len(source.training.columns) - 1)
        self._ranker = scratch.with_params(scratch.params._replace(n_runner_ups=n_runner_ups))

    def shortlist(self, job: Records) -> list[Choice]:
        self.grow(self._ranker, job, GREEDY, 1)
        return [Choice(column) for column in self._ranker.pieces[0].splits["column"][:-1].tolist()]

    def risks(self, grown: Grown) -> Floats:
        return grown.nodes["loss"]
