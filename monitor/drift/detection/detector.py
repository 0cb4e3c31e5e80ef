"""The drift detector: tests each window, updates the incident, and explains any drift."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Literal

import numpy as np

from monitor.drift.detection.burstiness import Burstiness
from monitor.drift.detection.incidents import CALM_P, DECISIVE_P, Incident, Regime
from monitor.drift.detection.pool import Entry, PooledPValues, WindowPool
from monitor.drift.detection.verdict import Verdict, drift_verdict
from monitor.drift.explanation.domains import DomainCentroids
from monitor.drift.explanation.explain import (
    DriftedTraffic,
    Explanation,
    FormChange,
    Repeated,
    changes_of_form,
    explain,
    most_repeated,
    rising_terms,
)
from monitor.drift.reference.reference import Reference
from monitor.drift.reference.summary import TextSummary
from monitor.drift.statistics.answers import shifts_by_class
from monitor.drift.statistics.documents import Documents

POOL_TEST_INTERVAL = 2  # in windows, while no drift is suspected: the pooled tests are the costliest


@dataclass(frozen=True)
class Findings:
    verdict: Verdict
    drifting: bool  # by this window's verdict, or as part of a small, lasting shift
    change: Literal["opened", "closed"] | None  # of the incident
    terms: list[str]
    form: list[FormChange]
    repeated: Repeated | None
    explanation: Explanation | None
    pooled: list[Entry]  # what this window added to the pool, for the caller to store


class DriftDetector:
    def __init__(
        self,
        reference: Reference,
        domain_centroids: DomainCentroids,
        false_alarm_rate: float,
        pooled: Iterable[Entry] = (),
    ) -> None:
        self._reference, self._centroids, self._rate = reference, domain_centroids, false_alarm_rate
        self.pool = WindowPool(reference, pooled)

    def observe(
        self,
        seq: int,
        window: TextSummary,
        incident: Incident,
        regime: Regime,
        burstiness: Burstiness,
        *,
        same_model: bool = True,
    ) -> Findings:
        """Test a window for drift, and update `incident`, `regime` and `burstiness` in place."""
        reference = self._reference
        burstiness.update(reference, window, [entry.documents for entry in self.pool.entries])
        self.pool.bursts = burstiness.allowance
        verdict = drift_verdict(reference, window, self._rate, burstiness.allowance, same_model=same_model)
        regime.update(seq, window.profile.moments, changed=verdict.drift and not incident.suspected)
        # A strongly drifted window stays out of the pool, or the pool would show drift long after it ended.
        entry = self.pool.add(seq, window) if verdict.material_p_value > DECISIVE_P else None
        due = incident.suspected or seq % POOL_TEST_INTERVAL == 0
        pooled_p = self.pool.p_values() if entry and due else PooledPValues()
        change = self._update_incident(window.sample.documents, verdict.material_p_value, pooled_p, incident)

        slight = incident.pooled and min(pooled_p.latest, pooled_p.whole) <= CALM_P
        traffic = None
        # Otherwise the shift may be over.
        if slight and (pooled_p.latest <= CALM_P or change == "opened"):
            traffic = self._since_change(pooled_p, window)
        elif verdict.drift or change == "opened":
            traffic = self._flagged(seq, window, verdict)
        if traffic and slight and change == "opened":
            regime.update(traffic.since, traffic.profile.moments, changed=True)
        calm = entry and due and not incident.suspected and min(pooled_p.latest, pooled_p.whole) > CALM_P
        added = [entry, self.pool.enlarge_reference() if calm else None]
        return Findings(
            verdict,
            slight or traffic is not None,
            change,
            rising_terms(reference, window),
            changes_of_form(reference, window),
            most_repeated(window),
            explain(reference, traffic, window.sample, self._centroids) if traffic else None,
            list(filter(None, added)),
        )

    def _update_incident(
        self, documents: Documents, p_value: float, pooled_p: PooledPValues, incident: Incident
    ) -> Literal["opened", "closed"] | None:
        """Add the window's evidence. Outliers that recur in window after window count only once."""
        if incident.witnesses:
            p_value = min(p_value * self.pool.discount(documents, incident.witnesses), 1.0)
        before = incident.evidence
        change = incident.update(p_value, pooled_p)
        if incident.open or not incident.evidence:
            incident.witnesses = ()
        elif incident.evidence > before:
            incident.witnesses = tuple(documents.identities.tolist())
        return change

    def _since_change(self, pooled_p: PooledPValues, window: TextSummary) -> DriftedTraffic:
        pool, entries = self.pool, self.pool.since_change(pooled_p)
        return DriftedTraffic(
            entries[0].seq,
            pool.latest(len(entries)),
            Documents.joined([entry.documents for entry in entries]),
            pool.uses_of(window.new_words, entries),
            pooled=True,
            usual=pool.enlarged,
        )

    def _flagged(self, seq: int, window: TextSummary, verdict: Verdict) -> DriftedTraffic:
        drifted = {name: each.p_value or 0 for name, each in verdict.segments.items() if each.drift}
        if verdict.over or not drifted:
            answers, changed = self._reference.answers, None
            if answers and "within_class" in verdict.over:
                changed = answers.classes[
                    shifts_by_class(self._reference.baseline.profile, window.profile).argmax()
                ]
            documents = window.sample.documents
            return DriftedTraffic(seq, window.profile, documents, window.new_words, changed_class=changed)
        segment = min(drifted, key=drifted.__getitem__)
        rows = np.flatnonzero([name == segment for name in window.sample.segments])
        return DriftedTraffic(seq, window.segments[segment], window.sample.documents[rows], segment=segment)
