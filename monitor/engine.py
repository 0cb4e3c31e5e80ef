"""Window summaries in; events, and the jobs that are wanted, out."""

from collections.abc import Iterable
from dataclasses import dataclass, replace

from monitor.decision.utility import Attempt, Costs, Decision
from monitor.drift.pool import Entry
from monitor.drift.verdict import MIN_WINDOW
from monitor.drift.watch import Watch
from monitor.events import Event, decision_event, incident_event, window_event
from monitor.harm.calibration import Harm
from monitor.memory import Memory, Refit
from monitor.service import Service, Summary

REFIT_DOCUMENTS = 1000
_REASONS = {"opened": "The text has drifted over several windows.", "closed": "The text is back to normal."}


@dataclass(frozen=True)
class Outcome:
    events: list[Event]
    pooled: Entry | None  # what the pool gained, which must be stored with the memory
    retrain_for: Attempt | None = None  # set when a job should start now


class Engine:
    """Answers in turn: has the text changed, what does that cost, and what pays best?"""

    def __init__(
        self,
        service: Service,
        memory: Memory,
        costs: Costs,
        false_alarm_rate: float,
        pooled: Iterable[Entry] = (),
    ) -> None:
        self.service = service
        self._memory = memory
        self._costs = costs
        self.watch = Watch(service.reference, service.landmarks, false_alarm_rate, pooled)

    def close_window(self, summary: Summary, obstacle: str | None = None) -> Outcome:
        """`obstacle` says in a sentence why no job could be launched now, if that is so."""
        memory = self._memory
        memory.seq += 1
        findings = self.watch.observe(memory.seq, summary.text, memory.incident, memory.regime)
        harm = self._assess(summary)
        events = [window_event(memory.seq, summary, self.service, findings, harm)]
        if change := findings.change:
            cause = findings if change == "opened" else None
            events.append(incident_event(memory.seq, change, _REASONS[change], cause))

        if memory.refit and (findings.drifting or memory.refit.accepted):
            memory.refit.documents += summary.text.profile.count
        elif memory.refit:
            memory.refit = Refit(memory.seq + 1, 0) if memory.incident.suspected else None

        if harm is None:
            return Outcome(events, findings.pooled)
        decision, launch = self._decide(harm, summary.text.documents, obstacle)
        events.append(decision_event(memory.seq, decision))
        return Outcome(events, findings.pooled, Attempt(harm.gain, harm.domain_shares) if launch else None)

    @property
    def refit_documents(self) -> int:
        """How much traffic a new reference waits for."""
        return min(REFIT_DOCUMENTS, len(self.service.reference.documents))

    def refit_since(self) -> int | None:
        """The first window to fit a new reference on, once one is owed and there is enough traffic."""
        memory, enough = self._memory, self.refit_documents
        if not (memory.refit and memory.refit.documents) or memory.seq < memory.resume_at:
            return None
        if memory.refit.accepted:  # what was accepted must be in it, whatever has come since
            return memory.refit.since if memory.refit.at_once or memory.refit.documents >= enough else None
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
