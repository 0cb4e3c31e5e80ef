"""The keys under which the state stores each value. Changing one needs a new state format."""

from adapters.artifacts.bundle_keys import BUNDLE_CODEC
from adapters.artifacts.codec import Codec
from adapters.store.clock import TrustedClock
from adapters.store.values import Announcement, Counters, LabellerState, StreamReference, WindowHeader
from monitor.audit.audit import Audit, Audits
from monitor.audit.baseline import AuditedBaseline, NormalTraffic
from monitor.audit.labeller_errors import Agreement, Checked, LabellerErrors
from monitor.audit.posterior import Interval
from monitor.audit.sample import Draw, Item
from monitor.audit.traffic import RecentTraffic, TrafficProfile
from monitor.decision.utility import Attempt, Regret, TrackRecord
from monitor.drift.detection.burstiness import Burstiness
from monitor.drift.detection.incidents import Incident, Regime
from monitor.drift.detection.pool import Entry
from monitor.drift.reference.summary import Sample, TextSummary
from monitor.drift.statistics.distances import Moments
from monitor.drift.statistics.documents import Profile
from monitor.drift.statistics.repeats import CopyCounts, MostRepeated
from monitor.labels.label_state import LabelState
from monitor.labels.stream_domains import StreamDomain, StreamDomains
from monitor.labels.window_labels import Expectation, ScoreSums, WindowLabels
from monitor.performance.anchor import ConfidenceAnchor
from monitor.performance.confidence_check import LowConfidence
from monitor.performance.recent_answers import RecentAnswers
from monitor.performance.score import ScoreSummary
from monitor.performance.signals import PerformanceSums, SignalSums
from monitor.stream.deployment import Bundle, Deployment
from monitor.stream.scorer import Summary
from monitor.stream.state import (
    DecidingFigure,
    HealthStatus,
    MonitorState,
    OwedReference,
    PostPromotionCheck,
    Version,
)

STATE_CODEC = Codec({
    **BUNDLE_CODEC.declarations,

    MonitorState: "seq incident regime ledger=regret attempt refit=owed_reference failures resume_at"
        " track_record? lessons=label_state? probation=post_promotion? served_by? decision_outdated?"
        " confidence_anchor?"
        " health? model_since? reference_since? traffic? normal? versions? burstiness? answers_since?"
        " recent_answers?",
    RecentAnswers: "since parts",
    Burstiness: "documents mixed autocorrelations factor factor_from",
    RecentTraffic: "since latest run last steps in_doubt began_with_change",
    TrafficProfile: "texts mean variance answers confidences confidence_rank",
    HealthStatus: "state since reason cause figure?",
    DecidingFigure: "metric estimate low high baseline limit",
    Version: "name first last documents right",
    Incident: "open evidence pooled? witnesses?",
    Regime: "since documents mean",
    Regret: "recoverable unrecoverable wants_labels futile documents? gain? tried? deferred?"
        " labels_before? new_class_labels_tried?",
    Attempt: "gain domain_shares labels? new_class_labels?",
    OwedReference: "since documents accepted? at_once?",
    TrackRecord: "promised delivered",
    PostPromotionCheck: "since attempt next_audit=labels_needed",
    LabelState: "shelf=stream_domains understood heard flow unstudied studying studied corrected?"
        " corrected_since? urgent documents lost drifted news misled_since meaning_changed under_way?",
    StreamDomains: "periods=domains",
    StreamDomain: "day first last regime labels imported",

    WindowLabels: "seq day regime drift flooded expected kept labels unknown? ignored? exported answers"
        " scores confusion? answers_misnamed?",
    Expectation: "version forecast shown baseline",
    ScoreSums: "count total",

    Audits: "recent baseline labeller",
    Audit: "first last segment traffic prior state draws answers undrawn"
        " in_doubt other_labels",
    Interval: "estimate low high",
    Draw: "strategy items candidates known mean_risk answer_shares noise",
    Item: "row window answer probability risk copies status label right",
    AuditedBaseline: "first last since labels counts signal_offsets documents",
    NormalTraffic: "traffic documents signal_offsets differs",
    LabellerErrors: "documents mistakes dropped overall by_answer",
    Agreement: "if_right if_wrong documents",
    LabellerState: "fingerprint checked day sent_today sent labelled dropped condition problem",
    Checked: "label answer given place",

    StreamReference: "size fingerprint order",
    WindowHeader: "size opened_at documents",
    Summary: "text harm=performance new_classes time_span score",
    TextSummary: "profile repeats flood empty new_words census sample segments",
    Profile: "moments surprise words forms topics subjects neighbours answers classes",
    Moments: "count total outer fourier",
    MostRepeated: "identity surplus excerpt",
    CopyCounts: "identities copies",
    Sample: "lots=sampling_keys documents excerpts segments",
    PerformanceSums: "whole segments likely_wrong second_choices familiarity unanswered recoverable versions"
        " low_confidence",
    LowConfidence: "below_chance least",
    SignalSums: "answers signals domains",
    ConfidenceAnchor: "version offset offset_documents lead familiar_documents trained_on_reference"
        " first_answers",
    ScoreSummary: "documents surprise score",
    Entry: "seq offered documents new_words? calm?",

    Deployment: "reference model calibration=estimator seed=fingerprint archive limitation excluded"
        " superseded? scorer=score_estimator? calibration_format=estimator_format? recorded_since? order?"
        " unlabelled_reference?",
    Bundle: "kind version folder",
    Announcement: "change model",
    Counters: "documents rejected lost windows_flagged decisions jobs trailing_empty? last_record_at latest"
        " labels? labels_waiting? orphans?",
    TrustedClock: "trusted unconfirmed first_trusted",
})  # fmt: skip
