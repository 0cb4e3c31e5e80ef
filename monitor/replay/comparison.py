"""Every policy, side by side through one history."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any

from monitor.classifier import Model
from monitor.decision.utility import Costs
from monitor.events import Event
from monitor.progress import Report, silently
from monitor.replay.pilot import Pilot
from monitor.replay.policies import Course, SurpriseRule, optimum
from monitor.replay.workshop import Candidate, Workshop
from monitor.service import Service

OURS, OPTIMUM = "driftwarden", "hindsight"


@dataclass(frozen=True)
class Plan:
    costs: Sequence[Costs]
    false_alarm_rate: float
    every: int  # a job may start after each so many windows
    period: int  # of the periodic policy, in such chances


@dataclass(frozen=True)
class Comparison:
    """At one cost."""

    costs: Costs
    courses: dict[str, Course]  # by policy
    events: list[Event]  # of ours


def compare_policies(
    workshop: Workshop, service: Service, model: Model, plan: Plan, report: Report = silently
) -> list[Comparison]:
    """All move through the history together, so none can see a window or label before its time."""

    def pilot(costs: Costs) -> Pilot:
        return Pilot(workshop, service, model, costs, plan.false_alarm_rate)

    pilots = list(map(pilot, plan.costs))
    # It never retrains, and gathers the archive that the other policies' models learn from.
    idle = pilot(replace(plan.costs[0], retrain_cost=math.inf))
    rule, first = SurpriseRule(service.reference.gauge.surprise), workshop.errors(model)
    report("Training on the archive", 0)
    _, pooled = workshop.train(idle.memory)
    always: list[Candidate] = []
    surprised: list[Candidate] = []
    for seq in range(1, len(first) + 1):
        report(f"Replaying window {seq} of {len(first)}", seq / (len(first) + 1))
        workshop.advance()
        may_launch = seq % plan.every == 0 and seq < len(first)
        idle.step(may_launch=False)
        for each in pilots:
            each.step(may_launch=may_launch)
        if may_launch:
            always.append(workshop.train(idle.memory)[1])
        if rule.fires(workshop.documents(seq), may_launch=may_launch):
            surprised.append(always[-1])
    baselines = {
        "never": Course.of(first, []),
        "always": Course.of(first, always),
        "+10% surprise": Course.of(first, surprised),
        "periodic": Course.of(first, always[plan.period - 1 :: plan.period]),
        "whole archive": Course.of(first, [pooled]),
    }
    comparisons = []
    for costs, each in zip(plan.costs, pilots, strict=True):
        promoted, rejected = ([job for job, passed in each.jobs if passed is side] for side in (True, False))
        ours, best = Course.of(first, promoted, rejected), optimum(first, workshop.candidates, costs)
        comparisons.append(Comparison(costs, baselines | {OURS: ours, OPTIMUM: best}, each.events))
    return comparisons


def policy_rows(comparison: Comparison, size: int) -> Iterator[dict[str, Any]]:
    best = comparison.courses[OPTIMUM].cost(comparison.costs)
    for policy, course in comparison.courses.items():
        cost = course.cost(comparison.costs)
        yield {
            "retrain_cost": comparison.costs.retrain_cost,
            "policy": policy,
            "retrains": len(course.retrains),
            "retrained_after": course.retrains,
            "accuracy": round(1 - float(course.errors.mean()) / size, 6),
            "total_cost": round(cost, 6),
            "above_hindsight": round(cost / best - 1, 6) if best else None,
        }
