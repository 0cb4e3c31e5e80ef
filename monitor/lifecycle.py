"""The lifecycle of jobs, models and references: (state, input) -> (state, events, commands), with no I/O.

Three state machines run side by side, and TRANSITIONS lists every move that they may make. `Lifecycle.handle`
takes one input, makes the moves, and returns the events to record and the commands to carry out, in order.
The daemon, `replay` and the commands that work without a daemon all drive it, through the Controller.
"""

from dataclasses import dataclass, replace
from enum import Enum, auto
from typing import Literal, Protocol, assert_never

from monitor.decision.utility import Attempt, Regret
from monitor.drift.detection.burstiness import Burstiness
from monitor.drift.detection.incidents import Incident, Regime
from monitor.drift.reference.builder import MIN_DOCUMENTS
from monitor.errors import InputError
from monitor.models.archive import MIN_DOMAIN_DOCUMENTS
from monitor.stream import messages as m
from monitor.stream.deployment import CALIBRATION_FORMAT, Bundle, Deployment
from monitor.stream.events import (
    CalibrationEvent,
    Event,
    IncidentEvent,
    JobEvent,
    ModelEvent,
    ModelVerdict,
    ReferenceEvent,
)
from monitor.stream.jobs import CheckJob, FitJob, Job, RecalibrateJob, RefitJob, RetrainJob
from monitor.stream.reasons import Obstacle, Reason
from monitor.stream.registry import ModelRegistry
from monitor.stream.state import (
    FIRST_CHECK_LABELS,
    LAST_CHECK_LABELS,
    MonitorState,
    OwedReference,
    PostPromotionCheck,
)

LONGEST_BACK_OFF = 1024  # windows


class JobState(Enum):
    IDLE = auto()
    RUNNING = auto()


class ModelState(Enum):
    SERVING = auto()  # no new model is on its way
    TRAINING = auto()
    PUBLISHED = auto()  # a new model passed the gate, and waits for the user to serve it


class ReferenceState(Enum):
    CURRENT = auto()
    OUTDATED = auto()  # a model was promoted for drifted traffic, which becomes the reference if it lasts
    ACCEPTED = auto()  # the user declared recent traffic normal


class Move(Enum):
    START_RETRAIN = auto()
    START_REFIT = auto()
    START_OTHER_JOB = auto()
    END_JOB = auto()
    PROMOTE = auto()
    PUBLISH = auto()
    REJECT = auto()
    ROLL_BACK = auto()
    ABANDON_MODEL = auto()  # its job failed, or the data that it was judged on has changed
    OUTDATE_REFERENCE = auto()
    ACCEPT_TRAFFIC = auto()
    KEEP_REFERENCE = auto()  # the new one is no longer owed
    REPLACE_REFERENCE = auto()


State = JobState | ModelState | ReferenceState

# A move is allowed if every machine that knows it has it in the row of its present state.
TRANSITIONS: dict[State, dict[Move, State]] = {
    JobState.IDLE: {
        Move.START_RETRAIN: JobState.RUNNING,
        Move.START_REFIT: JobState.RUNNING,
        Move.START_OTHER_JOB: JobState.RUNNING,
    },
    JobState.RUNNING: {Move.END_JOB: JobState.IDLE},
    ModelState.SERVING: {
        Move.START_RETRAIN: ModelState.TRAINING,
        Move.PROMOTE: ModelState.SERVING,
        Move.ROLL_BACK: ModelState.SERVING,
    },
    ModelState.TRAINING: {
        Move.PROMOTE: ModelState.SERVING,
        Move.PUBLISH: ModelState.PUBLISHED,
        Move.REJECT: ModelState.SERVING,
        Move.ABANDON_MODEL: ModelState.SERVING,
    },
    ModelState.PUBLISHED: {
        Move.PROMOTE: ModelState.SERVING,
        Move.REJECT: ModelState.SERVING,
        Move.ROLL_BACK: ModelState.SERVING,
        Move.ABANDON_MODEL: ModelState.SERVING,
    },
    ReferenceState.CURRENT: {
        Move.OUTDATE_REFERENCE: ReferenceState.OUTDATED,
        Move.ACCEPT_TRAFFIC: ReferenceState.ACCEPTED,
        Move.REPLACE_REFERENCE: ReferenceState.CURRENT,
    },
    ReferenceState.OUTDATED: {
        Move.START_REFIT: ReferenceState.OUTDATED,
        Move.OUTDATE_REFERENCE: ReferenceState.OUTDATED,
        Move.ACCEPT_TRAFFIC: ReferenceState.ACCEPTED,
        Move.KEEP_REFERENCE: ReferenceState.CURRENT,
        Move.REPLACE_REFERENCE: ReferenceState.CURRENT,
    },
    ReferenceState.ACCEPTED: {
        Move.START_REFIT: ReferenceState.ACCEPTED,
        Move.ACCEPT_TRAFFIC: ReferenceState.ACCEPTED,
        Move.KEEP_REFERENCE: ReferenceState.CURRENT,
        Move.REPLACE_REFERENCE: ReferenceState.CURRENT,
    },
}
_MOVES_OF = {
    machine: {move for state in machine for move in TRANSITIONS[state]}
    for machine in (JobState, ModelState, ReferenceState)
}


@dataclass(frozen=True)
class States:
    job: JobState
    model: ModelState
    reference: ReferenceState

    @classmethod
    def of(cls, state: MonitorState, job: Job | None) -> "States":
        """The states that a stored MonitorState and running job stand for."""
        pending = ModelState.TRAINING if isinstance(job, RetrainJob) else ModelState.PUBLISHED
        owed = state.owed_reference
        reference = ReferenceState.ACCEPTED if owed and owed.accepted else ReferenceState.OUTDATED
        return cls(
            JobState.RUNNING if job else JobState.IDLE,
            pending if state.attempt else ModelState.SERVING,
            reference if owed else ReferenceState.CURRENT,
        )

    def after(self, move: Move) -> "States | None":
        """None if the move is not allowed."""
        moved = {
            name: TRANSITIONS[state].get(move) if move in _MOVES_OF[type(state)] else state
            for name, state in vars(self).items()
        }
        return None if None in moved.values() else States(**moved)  # type: ignore[arg-type]


class Artifacts(Protocol):
    """What the lifecycle must ask of the world outside."""

    def new_job_id(self, kind: str) -> str: ...

    def path_of(self, bundle: Bundle) -> str: ...

    def is_readable(self, bundle: Bundle) -> bool: ...

    def trained_by_command(self, model: Bundle) -> bool:
        """Whether only the user's program can run it. Raises InputError if the bundle cannot be read."""


class Lifecycle:
    def __init__(
        self, state: MonitorState, registry: ModelRegistry, job: Job | None, artifacts: Artifacts
    ) -> None:
        self.state, self.registry, self.job, self._artifacts = state, registry, job, artifacts
        self.states = States.of(state, job)
        self._output: list[Event | m.Command] = []

    @property
    def deployment(self) -> Deployment:
        assert self.registry.current, "nothing has been fitted"
        return self.registry.current

    @property
    def published(self) -> Bundle | None:
        """The model that waits for the user to serve it."""
        return self.registry.last_published() if self.states.model is ModelState.PUBLISHED else None

    def is_published_model(self, name: str | None) -> bool:
        """A published model counts as served once the records' `model` changes. The first window sets it."""
        return bool(name and self.state.served_by not in (None, name) and self.published)

    def retrain_obstacle(self) -> Obstacle | None:
        if self.states.model is not ModelState.SERVING:
            return Obstacle(Reason.MODEL_ON_ITS_WAY)
        if self.state.seq < self.state.resume_at:
            return Obstacle(Reason.BACKING_OFF, self.state.resume_at)
        return None if self.states.after(Move.START_RETRAIN) else Obstacle(Reason.OTHER_JOB)

    def handle(self, message: m.Input) -> list[Event | m.Command]:
        """A request that cannot be granted raises InputError, and changes nothing."""
        self._output = []
        match message:
            case m.WindowClosed():
                self._count_towards_reference(message)
            case m.RecordsName(model):
                self._notice_model_name(model)
            case m.RetrainWanted(attempt):
                self._start_retrain(attempt)
            case m.RetrainNow(attempt):
                self._retrain_on_request(attempt)
            case m.Poll():
                self._start_due_job(message)
            case m.FitWanted():
                self._start_fit()
            case m.CancelJob(reason):
                self._cancel_job(reason)
            case m.JobFailed(reason):
                self._job_failed(reason)
            case m.Fitted():
                self._fitted(message)
            case m.Trained():
                self._trained(message)
            case m.Refitted(reference):
                self._refitted(reference)
            case m.Recalibrated():
                self._recalibrated(message)
            case m.Checked():
                self._checked(message)
            case m.Promote(version):
                self._promote_on_request(version, Reason.USER_ASKED)
            case m.Reject(version):
                self._reject_on_request(version)
            case m.RollBack():
                self._roll_back(self._plan_rollback(), Reason.USER_ASKED)
            case m.Accept():
                self._accept(message)
            case _:
                assert_never(message)
        return self._output

    def _move(self, move: Move) -> None:
        after = self.states.after(move)
        assert after, f"{move} is not allowed in {self.states}"
        self.states = after

    # Jobs

    def _start(self, kind: type[Job], first_window: int = 0, move: Move = Move.START_OTHER_JOB) -> Job:
        self._move(move)
        self.job = kind(self._artifacts.new_job_id(kind.kind), first_window)
        self._output.append(m.StartJob(self.job))
        return self.job

    def _end_job(self, *, succeeded: bool) -> Job:
        self._move(Move.END_JOB)
        job, self.job = self.job, None
        assert job
        self._output.append(m.EndJob(job, succeeded))
        return job

    def _start_fit(self) -> None:
        self._cancel_job(Reason.INPUTS_CHANGED)
        self.state.label_state.calibration_started()
        self._start(FitJob)

    def _start_retrain(self, attempt: Attempt) -> None:
        state, labels = self.state, self.state.label_state
        job = self._start(RetrainJob, state.regime.since, Move.START_RETRAIN)
        state.attempt = attempt
        state.regret.recoverable, state.regret.documents = 0.0, 0
        labels.studying, labels.corrected = labels.unstudied, 0
        self._output.append(JobEvent(job.id, "started"))

    def _retrain_on_request(self, attempt: Attempt) -> None:
        """Any other job gives way, and is started again when it is next due."""
        if published := self.published:
            raise InputError(
                f"model {published.version} waits for you to serve it; first run "
                f"`driftwarden models promote {published.version}` or `models reject {published.version}`"
            )
        if isinstance(self.job, RetrainJob):
            raise InputError("a retrain is running already; `driftwarden status` shows when it has ended")
        self.state.label_state.urgent |= isinstance(self.job, RecalibrateJob)
        self._cancel_job(Reason.USER_ASKED)
        self._start_retrain(attempt)

    def _start_due_job(self, poll: m.Poll) -> None:
        """The first of these that is due: a new reference, an owed calibration, a check, a recalibration."""
        state, labels = self.state, self.state.label_state
        if self.states.job is JobState.RUNNING or state.seq < state.resume_at:
            return
        check = None if self.deployment.served_by_user else state.post_promotion
        new_labels = poll.labels_since(check.since) if check else 0
        if (since := self._first_window_of_refit(poll.reference_documents)) is not None:
            self._start(RefitJob, since, Move.START_REFIT)
        elif self.deployment.needs_calibration:
            self._start_recalibration()
        elif check and labels.corrected >= MIN_DOMAIN_DOCUMENTS:  # the model may have learned wrong labels
            self._start(CheckJob, labels.corrected_since)
            labels.corrected = 0
        elif check and check.labels_needed and new_labels >= check.labels_needed:
            check.labels_needed = 2 * new_labels if new_labels < LAST_CHECK_LABELS else None
            self._start(CheckJob, check.since)
        elif poll.recalibration_pays and self.deployment.estimator:
            self._start_recalibration()

    def _start_recalibration(self) -> None:
        self.state.label_state.calibration_started()
        self._start(RecalibrateJob)

    def _cancel_job(self, reason: str) -> None:
        if self.job is None:
            return
        self._output.append(m.StopJob(self.job))
        if isinstance(job := self._end_job(succeeded=False), RetrainJob):
            self._abandon_model()
            self._output.append(JobEvent(job.id, "failed", reason=reason))
        elif isinstance(job, CheckJob):
            self._check_again()

    def _check_again(self) -> None:
        if self.state.post_promotion:
            self.state.post_promotion.labels_needed = FIRST_CHECK_LABELS

    def _job_failed(self, reason: str) -> None:
        state, job = self.state, self._end_job(succeeded=False)
        if isinstance(job, FitJob):  # its command stops, with the reason
            return
        state.failures += 1
        state.resume_at = state.seq + min(2**state.failures, LONGEST_BACK_OFF)
        if isinstance(job, RetrainJob):
            self._abandon_model()
            self._output.append(JobEvent(job.id, "failed", reason=reason))
        elif isinstance(job, CheckJob):
            self._check_again()
        elif isinstance(job, RefitJob):
            if self.states.reference is ReferenceState.ACCEPTED:  # the user is told, and may ask again
                self._keep_reference()
            self._output.append(ReferenceEvent(None, None, "failed", reason))
        else:
            self._output.append(CalibrationEvent(None, None, "failed", reason=reason))

    def _fitted(self, result: m.Fitted) -> None:
        self._end_job(succeeded=True)
        old, new, labels = self.registry.current, result.deployment, self.state.label_state
        if result.new_reference_file:  # it says anew what the classes mean
            labels.misled_since, labels.meaning_changed = None, False
        self._deploy(new)
        if new.model:
            self.registry.verdicts.setdefault(new.model, None)
        if old is None or not old.needs_calibration or (old.model, old.archive) != (new.model, new.archive):
            # After a mere upgrade of the calibration's format, the grounds of the decision still hold.
            if self.published:
                self._set_verdict(self.published, "rejected", Reason.TESTED_ON_OTHER_DATA)
                self._output.append(m.WithdrawPublication())
                self._abandon_model()
            self._reset_decision()
        if old and new.estimator and not old.estimator:  # the last window gets its first decision
            self.state.decision_outdated = True
        if old and old.reference != new.reference:
            self._reference_replaced("fitted")
        if old and old.model != new.model:
            self.state.post_promotion = None
            if new.model:
                path = self._artifacts.path_of(new.model)
                self._output.append(ModelEvent(new.model.version, path, "promoted", Reason.FIRST_MODEL))
                self._output.append(m.Announce("promoted", new.model))

    def _recalibrated(self, result: m.Recalibrated) -> None:
        self._end_job(succeeded=True)
        estimator, path = result.estimator, self._artifacts.path_of(result.estimator)
        self._deploy(
            replace(_with_estimator(self.deployment, estimator), superseded=tuple(result.superseded))
        )
        self.state.label_state.calibration_ended()
        self._output.append(CalibrationEvent(estimator.version, path, "fitted", result.superseded))

    # Models

    def _trained(self, result: m.Trained) -> None:
        """This is where the gate's verdict becomes a promotion, a publication or a rejection."""
        state, model = self.state, result.model
        self._output.append(JobEvent(self._end_job(succeeded=True).id, "succeeded", result.pulls))
        self.registry.estimators[model] = result.estimator
        assert state.attempt
        state.track_record.add(state.attempt.gain, result.gain)
        if not result.passed:
            self._reject(model, result.reason)
        elif self.deployment.served_by_user or self._artifacts.trained_by_command(
            model
        ):  # only the user can serve it
            self._move(Move.PUBLISH)
            self._set_verdict(model, "published", result.reason)
            self._output.append(m.Announce("published", model))
        else:
            new = replace(self.deployment, model=model, superseded=tuple(result.superseded))
            self._promote(_with_estimator(new, result.estimator), result.reason)

    def _checked(self, result: m.Checked) -> None:
        """The automatic rollback: labels have shown the promoted model to be worse than the one before."""
        self._end_job(succeeded=True)
        if not result.passed:
            try:
                self._roll_back(self._plan_rollback(), result.reason)
            except InputError as error:
                problem = f"the model in service is worse than the last, but stays: {error}. {result.reason}"
                self._output.append(m.LogError(problem))

    def _notice_model_name(self, name: str | None) -> None:
        served = self.is_published_model(name)
        self.state.served_by = name or self.state.served_by or ""
        if served and self.published:
            try:
                self._promote_on_request(self.published.version, Reason.RECORDS_NAME_NEW_MODEL)
            except InputError as error:
                self._output.append(m.LogError(f"the published model cannot be promoted: {error}"))

    def _promote_on_request(self, version: int, reason: str) -> None:
        model, registry = self.registry.model(version), self.registry
        if model == self.deployment.model:
            raise InputError(f"model {version} is in service already")
        theirs = (
            self._artifacts.trained_by_command(model) or registry.first_on_this_reference_file().model is None
        )
        new = replace(self.deployment, model=model, recorded_since=self.state.seq + 1 if theirs else None)
        earlier = registry.last_deployment_of(model)
        if earlier and earlier.reference.version > new.reference.version:  # a rollback is being undone
            new = self._with_reference_of(earlier, new)
        new = self._calibrated(new, earlier.estimator if earlier else registry.estimators.get(model))
        self._cancel_job(Reason.MODEL_CHANGED)
        self.state.label_state.calibration_restored()
        self._promote(new, reason)

    def _promote(self, new: Deployment, reason: str) -> None:
        state, old = self.state, self.deployment
        assert new.model
        if self.published and self.published != new.model:
            self._set_verdict(self.published, "rejected", Reason.OTHER_PROMOTED.format(new.model.version))
        self._move(Move.PROMOTE)
        self._deploy(new)
        state.post_promotion = PostPromotionCheck(state.seq + 1, attempt := state.attempt)
        self._reset_decision()
        state.regret.labels_before = attempt.labels if attempt else state.label_state.total
        state.regret.new_class_labels_tried = attempt.new_class_labels if attempt else 0
        if state.incident.suspected and self.states.after(Move.OUTDATE_REFERENCE):
            self._move(Move.OUTDATE_REFERENCE)
            state.owed_reference = OwedReference(state.regime.since, state.regime.documents)
        self._set_verdict(new.model, "promoted", reason)
        self._output.append(m.Announce("promoted", new.model))
        if new.reference != old.reference:
            self._reference_replaced("restored")

    def _reject_on_request(self, version: int) -> None:
        if (model := self.registry.model(version)) != self.published:
            raise InputError(f"model {version} is not a published one that waits to be served")
        self._reject(model, Reason.USER_ASKED)

    def _reject(self, model: Bundle, reason: str) -> None:
        self._move(Move.REJECT)
        assert self.state.attempt
        self.state.regret.rejected(self.state.attempt)
        self.state.regret.tried, self.state.failures = True, 0
        self._clear_attempt()
        self._set_verdict(model, "rejected", reason)
        self._output.append(m.WithdrawPublication())

    def _abandon_model(self) -> None:
        self._move(Move.ABANDON_MODEL)
        self._clear_attempt()

    def _plan_rollback(self) -> Deployment:
        earlier = self.registry.previous()
        if earlier is None or self.deployment.model is None:
            raise InputError("there is no earlier model to go back to")
        if earlier.model:
            self._artifacts.trained_by_command(
                self.registry.model(earlier.model.version)
            )  # raises if it is damaged
        since = self.state.seq + 1 if earlier.served_by_user else None
        new = replace(self.deployment, model=earlier.model, recorded_since=since)
        # A deployment that was owed a calibration still names the estimator of the model before it.
        estimator = None if earlier.needs_calibration else earlier.estimator
        return self._calibrated(self._with_reference_of(earlier, new), estimator)

    def _roll_back(self, new: Deployment, reason: str) -> None:
        state, old = self.state, self.deployment
        assert old.model
        self._cancel_job(Reason.MODEL_CHANGED)
        state.label_state.calibration_restored()
        if self.published:
            self._set_verdict(self.published, "rejected", Reason.INCUMBENT_ROLLED_BACK)
        self._move(Move.ROLL_BACK)
        self._deploy(new)
        self._reset_decision()
        if state.post_promotion and (attempt := state.post_promotion.attempt):
            # The job counts as rejected, or the next window would only ask for it again.
            state.regret.rejected(replace(attempt, labels=state.label_state.total))
        state.post_promotion = None
        if self.states.reference is ReferenceState.OUTDATED:
            self._keep_reference()
        self._set_verdict(old.model, "rolled_back", reason, restored=new.model.version if new.model else None)
        self._output.append(m.Announce("restored", new.model))
        if new.reference != old.reference:
            self._reference_replaced("restored")

    def _calibrated(self, deployment: Deployment, estimator: Bundle | None) -> Deployment:
        """With that estimator if it still suits, or else marked as owed a new one."""
        first = self.registry.first_on_this_reference_file().estimator
        if first is None or deployment.estimator is None:
            raise InputError(f"no model can be in service. {deployment.limitation}")
        if estimator and estimator.version >= first.version and self._artifacts.is_readable(estimator):
            return _with_estimator(deployment, estimator)
        return replace(deployment, estimator_format=0)

    def _set_verdict(self, model: Bundle, verdict: ModelVerdict, reason: str, **details: int | None) -> None:
        self.registry.verdicts[model] = verdict
        self._output.append(m.SetVerdict(model, verdict))
        self._output.append(
            ModelEvent(model.version, self._artifacts.path_of(model), verdict, reason, **details)
        )

    def _deploy(self, deployment: Deployment) -> None:
        old, state = self.registry.current, self.state
        if old and (old.model, old.fingerprint) != (deployment.model, deployment.fingerprint):
            state.model_since, state.health = state.seq + 1, None  # what was known is not about this model
        if old and old.fingerprint != deployment.fingerprint:
            state.reference_since = state.model_since
        self.registry.deployments.append(deployment)
        self._output.append(m.Deploy(deployment))

    def _clear_attempt(self) -> None:
        self.state.decision_outdated |= self.state.attempt is not None
        self.state.attempt = None

    def _reset_decision(self) -> None:
        """Regret that was measured with another model or archive says nothing about this one."""
        self._clear_attempt()
        self.state.regret, self.state.confidence_anchor = Regret(), None
        self.state.failures = self.state.resume_at = 0
        self.state.label_state.calibration_ended()

    # References

    def _accept(self, request: m.Accept) -> None:
        since, documents = self.state.regime.since, self.state.regime.documents
        if not documents:
            raise InputError(
                "no window has closed under the present reference, so there is nothing to accept"
            )
        if request.at_once and documents < MIN_DOCUMENTS:
            has = f"the closed windows since window {since} have {documents}"
            raise InputError(f"a reference needs {MIN_DOCUMENTS} distinct documents, and {has}")
        if isinstance(self.job, RefitJob) and self.job.first_window != since:  # it is fitting other traffic
            self._cancel_job(Reason.USER_ASKED)
        self._move(Move.ACCEPT_TRAFFIC)
        self.state.owed_reference = OwedReference(since, documents, accepted=True, at_once=request.at_once)
        self.state.resume_at = 0

    def _count_towards_reference(self, window: m.WindowClosed) -> None:
        state, owed = self.state, self.state.owed_reference
        if owed and (window.drifting or owed.accepted):
            owed.documents += window.documents
        elif owed and state.incident.suspected:  # a calm window breaks the run
            state.owed_reference = OwedReference(state.seq + 1, 0)
        elif owed:
            self._keep_reference()

    def _first_window_of_refit(self, enough: int) -> int | None:
        """None unless a reference is owed, and enough traffic has come for it."""
        owed, regime = self.state.owed_reference, self.state.regime
        if not (owed and owed.documents):
            return None
        if owed.accepted:  # what was accepted must be in it, whatever has come since
            return owed.since if owed.at_once or owed.documents >= enough else None
        if regime.documents >= enough:
            return regime.since
        # Traffic that keeps changing never settles, so its variety becomes the normal.
        return owed.since if owed.documents >= 2 * enough else None

    def _refitted(self, reference: Bundle) -> None:
        job = self._end_job(succeeded=True)
        if self.states.reference is not ReferenceState.CURRENT:  # if it is, the old traffic has returned
            self._deploy(replace(self.deployment, reference=reference))
            self._reference_replaced("fitted", job.first_window)

    def _keep_reference(self) -> None:
        self._move(Move.KEEP_REFERENCE)
        self.state.owed_reference = None

    def _with_reference_of(self, earlier: Deployment, deployment: Deployment) -> Deployment:
        same_file = earlier.fingerprint == deployment.fingerprint and earlier.order in (
            None,
            deployment.order,
        )
        if same_file and self._artifacts.is_readable(earlier.reference):
            return replace(deployment, reference=earlier.reference, superseded=earlier.superseded)
        return deployment

    def _reference_replaced(
        self, how: Literal["fitted", "restored"], first_window: int | None = None
    ) -> None:
        """Evidence against the old reference says nothing about the new one."""
        state, reference = self.state, self.deployment.reference
        self._move(Move.REPLACE_REFERENCE)
        self._output.append(ReferenceEvent(reference.version, self._artifacts.path_of(reference), how))
        if state.incident.open:
            self._output.append(
                IncidentEvent(state.seq, "closed", Reason.NEW_REFERENCE.format(reference.version))
            )
        state.incident, state.regime, state.owed_reference = Incident(), Regime(), None
        state.burstiness, state.answers_since = Burstiness(), first_window
        state.failures = state.resume_at = 0


def _with_estimator(deployment: Deployment, estimator: Bundle) -> Deployment:
    return replace(deployment, estimator=estimator, estimator_format=CALIBRATION_FORMAT)
