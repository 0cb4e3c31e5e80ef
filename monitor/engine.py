"""Window summaries in; events, and the jobs that are wanted, out."""

from dataclasses import dataclass, replace

from monitor.decision.utility import Attempt, Costs, Decision
from monitor.drift.verdict import MIN_WINDOW, Detector
from monitor.events import Event, decision_event, incident_event, window_event
from monitor.harm.calibration import Harm
from monitor.memory import Memory, Refit
from monitor.service import Service, Summary

REFIT_DOCUMENTS = 1000


@dataclass(frozen=True)
class Outcome:
    events: list[Event]
    retrain_for: Attempt | None = None  # set when a job should start now


class Engine:
    """Answers in turn: has the text changed, what does that cost, and what pays best?"""

    def __init__(self, service: Service, memory: Memory, costs: Costs, false_alarm_rate: float) -> None:
        self.service = service
        self._memory = memory
        self._costs = costs
        self._detector = Detector(service.reference, false_alarm_rate)

    def close_window(self, summary: Summary, obstacle: str | None = None) -> Outcome:
        """`obstacle` says in a sentence why no job could be launched now, if that is so."""
        memory = self._memory
        memory.seq += 1
        verdict = self._detector.judge(summary.text)
        harm = self._assess(summary)
        events = [window_event(memory.seq, summary, self.service, verdict, harm)]

        first_sign = verdict.drift and memory.incident.evidence == 0
        memory.regime.update(memory.seq, summary.text.moments, changed=first_sign)
        if memory.refit and verdict.drift:
            memory.refit.documents += summary.text.documents
        elif memory.refit:
            memory.refit = Refit(memory.seq + 1, 0)
        change = memory.incident.update(verdict)
        if change == "opened":
            events.append(incident_event(memory.seq, change, "The text has drifted over several windows."))
        elif change == "closed":
            events.append(incident_event(memory.seq, change, "The text is back to normal."))
        if memory.incident.evidence == 0:
            memory.refit = None

        if harm is None:
            return Outcome(events)
        decision, launch = self._decide(harm, summary.text.documents, obstacle)
        events.append(decision_event(memory.seq, decision))
        return Outcome(events, Attempt(harm.gain, harm.domain_shares) if launch else None)

    def refit_since(self) -> int | None:
        """The first window to fit a new reference on, once one is owed and there is enough traffic."""
        memory, enough = self._memory, min(REFIT_DOCUMENTS, self.service.reference.moments.count)
        if not (memory.refit and memory.refit.documents) or memory.seq < memory.resume_at:
            return None
        if memory.regime.documents >= enough:
            return memory.regime.since
        # Traffic that keeps changing never settles, so its variety becomes the normal.
        return memory.refit.since if memory.refit.documents >= 2 * enough else None

    def _assess(self, summary: Summary) -> Harm | None:
        calibration, harm = self.service.calibration, summary.harm
        if calibration is None or harm is None or harm.signals.documents < MIN_WINDOW:
            return None
        return calibration.assess(harm)

    def _decide(self, harm: Harm, documents: int, obstacle: str | None) -> tuple[Decision, bool]:
        """The decision, and whether to launch a job on it."""
        memory = self._memory
        decision = memory.ledger.decide(harm, documents, self._costs)
        if decision.action != "retrain":
            return decision, False
        if memory.attempt:
            decision, obstacle = replace(decision, action="keep"), "A new model is already on its way."
        elif memory.seq < memory.resume_at:
            obstacle = f"The last job failed, so the next waits for window {memory.resume_at}."
        if obstacle:
            return replace(decision, reason=f"{decision.reason} {obstacle}"), False
        return decision, True
