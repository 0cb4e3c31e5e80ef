"""Joins the engine to the lifecycle. The daemon and `replay` differ only in the backend that they give it."""

from collections.abc import Iterable, Sequence
from typing import Protocol

from monitor.decision.repair import labelling_under_way
from monitor.decision.utility import Costs
from monitor.drift.detection.pool import Entry
from monitor.labels.realised import RealisedPerformance
from monitor.labels.window_labels import WindowLabels
from monitor.lifecycle import Lifecycle
from monitor.performance.estimator import Assessment
from monitor.performance.health import Cause, Health, HealthReason
from monitor.records import Record
from monitor.stream import messages as m
from monitor.stream.deployment import Deployment
from monitor.stream.engine import Engine
from monitor.stream.events import Event, StoredEvent, as_json
from monitor.stream.jobs import FitJob
from monitor.stream.reasons import Obstacle, Reason
from monitor.stream.retrain_decision import attempt_for, credit_new_labels
from monitor.stream.scorer import BatchScorer, Summary

REFIT_DOCUMENTS = 1000  # that a new reference waits for, unless the present one has fewer


class Backend(Protocol):
    def emit(self, event: Event) -> None: ...

    def execute(self, command: m.Command) -> None: ...

    def latest_event(self, type: str) -> StoredEvent | None: ...

    def load_scorer(self, deployment: Deployment) -> BatchScorer: ...

    def load_pool(self, reference_version: int) -> Sequence[Entry]: ...

    def last_window(self) -> Sequence[Record]:
        """Its kept documents."""

    def retrain_obstacle(self) -> Obstacle | None:
        """Anything outside the lifecycle that keeps a retrain from starting now."""

    def may_recalibrate(self, *, urgent: bool) -> bool: ...


class Controller:
    def __init__(
        self,
        lifecycle: Lifecycle,
        realised: RealisedPerformance,
        backend: Backend,
        costs: Costs,
        false_alarm_rate: float,
    ) -> None:
        self.lifecycle, self._state, self._realised, self._backend = (
            lifecycle,
            lifecycle.state,
            realised,
            backend,
        )
        self._costs, self._false_alarm_rate = costs, false_alarm_rate
        self._engine: Engine | None = None
        self._loaded: Deployment | None = None

    @property
    def engine(self) -> Engine:
        """For the deployment in service. It is loaded when first needed, since a fit needs none."""
        deployment = self.lifecycle.deployment
        if self._engine is None or self._loaded != deployment:
            pooled: Sequence[Entry] = ()
            if self._engine is None or self._loaded is None:
                pooled = self._backend.load_pool(deployment.reference.version)
            elif self._loaded.reference == deployment.reference:
                pooled = self._engine.detector.pool.stored
            scorer, self._loaded = self._backend.load_scorer(deployment), deployment
            self._engine = Engine(
                scorer, self._state, self._realised, self._costs, self._false_alarm_rate, pooled
            )
        return self._engine

    @property
    def refit_documents(self) -> int:
        return min(REFIT_DOCUMENTS, len(self.engine.scorer.reference.documents))

    def configure(self, costs: Costs, false_alarm_rate: float) -> None:
        self._state.decision_outdated |= costs != self._costs
        self._costs, self._false_alarm_rate, old = costs, false_alarm_rate, self.engine
        self._engine = Engine(
            old.scorer, self._state, self._realised, costs, false_alarm_rate, old.detector.pool.stored
        )

    def close_window(
        self, summary: Summary, labels: WindowLabels, model_name: str | None = None
    ) -> list[Entry]:
        """Returns what the drift detector's pool gained, which must be stored with the state."""
        deployment, other_model = self.lifecycle.deployment, self.lifecycle.is_published_model(model_name)
        seen = self.engine.observe(summary, labels, other_model=other_model)
        self._emit(seen.events)
        self._handle(m.WindowClosed(summary.text.profile.count, seen.findings.drifting))
        if seen.performance:
            self._decide(seen.performance, seen.documents)
        self._handle(m.RecordsName(model_name))
        if self.lifecycle.deployment == deployment:
            self.start_due_job()
        return seen.findings.pooled

    def submit(self, message: m.Input) -> None:
        """A job's result or a user's request. A refused request raises InputError."""
        documents_since_calibration = self._state.label_state.documents
        fitting = isinstance(self.lifecycle.job, FitJob)  # the deployment may then be unusable
        self._handle(message)
        if isinstance(message, m.Recalibrated) and (performance := self.assess_last_window()):
            credit_new_labels(self._state, self._costs, performance, documents_since_calibration)
            self._decide(performance)
        elif isinstance(message, m.Trained | m.JobFailed | m.Reject) and not fitting:
            self._decide_again()

    def retrain_now(self) -> None:
        """A refusal raises InputError."""
        self._handle(m.RetrainNow(attempt_for(self._state, self._costs, self.assess_last_window())))

    def report_labels(self) -> None:
        """Labels must take effect without waiting for another window to close."""
        for event in self.engine.report_labels():
            self._backend.emit(event)
            self._state.decision_outdated = True
        self._decide_again()

    def input_rejected(self, everything: bool) -> None:
        """Say whether the latest records were all rejected. When that ends, the last window speaks again."""
        state = self._state
        if everything:
            blind = Health("blind", HealthReason(Cause.ALL_REJECTED))
            self._emit(self.engine.set_health(blind, state.seq + 1))
        elif state.health and state.health.cause is Cause.ALL_REJECTED:
            state.health = None
            self.assess_last_window()

    def start_due_job(self) -> None:
        labels = self._state.label_state
        pays = labels.worth_recalibrating(self._costs.break_even)
        pays = pays and self._backend.may_recalibrate(urgent=labels.urgent)
        self._handle(m.Poll(self.refit_documents, pays, self._realised.labels_since))

    def _handle(self, message: m.Input) -> None:
        for output in self.lifecycle.handle(message):
            if isinstance(output, m.Command):
                self._backend.execute(output)
            else:
                self._backend.emit(output)

    def _emit(self, events: Iterable[Event]) -> None:
        for event in events:
            self._backend.emit(event)

    def _decide_again(self) -> None:
        outdated = self._state.decision_outdated and self._model_scored_last_window()
        if outdated and (performance := self.assess_last_window()):
            self._decide(performance)

    def _decide(self, performance: Assessment, documents: int = 0) -> None:
        """With no `documents`, the last window is decided anew, and an event follows only on a change."""
        obstacle = self.lifecycle.retrain_obstacle()
        if obstacle is None or obstacle.reason is Reason.OTHER_JOB:  # a missing launcher matters more
            obstacle = self._backend.retrain_obstacle() or obstacle
        audit = self._realised.audits.latest(self._state.model_since)
        self._state.label_state.under_way = labelling_under_way(audit)
        event, attempt = self.engine.decide(performance, documents, obstacle)
        if documents or attempt or (self._model_scored_last_window() and not self._was_told(event)):
            self._backend.emit(event)
        if attempt:
            self._handle(m.RetrainWanted(attempt))

    def _was_told(self, decision: Event) -> bool:
        return as_json(decision).items() <= (self._backend.latest_event("decision") or {}).items()

    def _model_scored_last_window(self) -> bool:
        window, model = self._backend.latest_event("window"), self.lifecycle.deployment.model
        return window is not None and window["model_version"] == (model and model.version)

    def assess_last_window(self) -> Assessment | None:
        """Health follows, also where the window's documents are gone and only labels can speak."""
        records, engine, known = self._backend.last_window(), self.engine, self._state.health
        summary = engine.scorer.summarise(records)[0] if records else None
        performance = engine.assess(summary) if summary else None
        if self._model_scored_last_window() and not (known and known.cause is Cause.ALL_REJECTED):
            self._emit(engine.update_health(summary, performance))
        return performance
