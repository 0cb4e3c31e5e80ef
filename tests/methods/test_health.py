"""Figures by class, the objective and health, for a model that is known only by its logged answers."""

import random
from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from msgspec.structs import replace as changed
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import f1_score
from sklearn.naive_bayes import MultinomialNB
from sklearn.pipeline import make_pipeline

from adapters.config.read_options import Fields, ReadOptions
from adapters.formats.datasets import accepted
from adapters.store.state_keys import STATE_CODEC
from monitor.labels.label_state import LabelState
from monitor.labels.realised import RealisedPerformance
from monitor.labels.window_labels import Expectation, WindowLabels
from monitor.performance.anchor import ConfidenceAnchor
from monitor.performance.confusion import Baseline, Confusion, Figure, Uncertainty
from monitor.performance.health import Cause, Health, HealthReason, health, loss_state
from monitor.performance.objective import Objective, at_stake, score
from monitor.performance.recent_answers import RecentAnswers
from monitor.performance.signals import MAX_SEGMENTS
from monitor.records import Record
from monitor.stream.health_wording import health_sentence
from monitor.training.pipelines import calibrate_model
from tests.methods.summaries import sums_of


class Watched:
    """A model on TF-IDF, by default a logistic regression, and its estimator."""

    def __init__(self, training, reference, head=None):
        self._model = make_pipeline(TfidfVectorizer(sublinear_tf=True), head or LogisticRegression(C=10))
        self._model.fit([record.text for record in training], [record.label for record in training])
        self.estimator = calibrate_model({"reference": self.logged(reference)}).estimator

    def logged(self, records):
        rows = self._model.predict_proba([record.text for record in records])
        return [
            changed(record, prediction=str(self._model.classes_[row.argmax()]), confidence=float(row.max()))
            for record, row in zip(records, rows, strict=True)
        ]

    def sums(self, logged):
        return sums_of(self.estimator, None, logged)[0]

    def assess(self, records, evidence=()):
        return self.estimator.assess(self.sums(self.logged(records)), evidence)

    def health(self, records, objective=None):
        assessment = self.assess(records)
        return health(objective or Objective(), assessment.whole.shares, assessment)

    def labelled(self, records, count, windows=1):
        """The labels of the first so many of those records, as the labels of that many windows."""
        assessment, realised = self.assess(records), RealisedPerformance(LabelState())
        expected = Expectation(1, assessment.forecast, assessment.accuracy.estimate, assessment.baseline)
        for seq in range(windows):
            labels, logged = (
                WindowLabels(seq + 1, expected={"accuracy": expected}),
                self.logged(records[seq:count:windows]),
            )
            labels.take(logged, [record.prediction for record in logged], self.estimator.classes)
            realised.learn(labels, labels.labels)
        return realised


def by_domain(path):
    records = list(accepted(path, ReadOptions(fields=Fields(segment="domain"))))
    domains = {}
    for record in random.Random(0).sample(records, len(records)):
        domains.setdefault(record.segment, []).append(Record(record.text, label=record.label))
    return domains


def of_class(records, label):
    return [record for record in records if record.label == label]


@pytest.fixture(scope="module")
def spam(data_dir):
    domains = by_domain(data_dir / "spam.jsonl.gz")
    sms = domains["sms"]
    return Watched(sms[:2000], sms[2000:3000]), sms[3000:], domains["youtube"]


def test_unchanged_traffic_is_fine_with_a_narrow_interval(spam):
    watched, sms, _ = spam
    for start in range(0, 2000, 500):
        assert watched.health(sms[start : start + 500]).state == "fine"
        accuracy = watched.assess(sms[start : start + 500]).accuracy
        assert accuracy.high - accuracy.low < 0.06


def test_comments_are_new_traffic_to_a_filter_for_text_messages(spam):
    watched, _, youtube = spam
    found, assessment = watched.health(youtube[:500]), watched.assess(youtube[:500])
    assert (found.state, found.reason.class_name) == ("unsure", "spam")
    assert found.reason.unfamiliar > 0.4
    assert found.reason.routed_to == "ham"
    accuracy = assessment.accuracy
    assert accuracy.estimate - accuracy.low > accuracy.high - accuracy.estimate


def test_the_class_whose_recall_falls_is_named_although_its_share_of_the_answers_holds(data_dir):
    domains = by_domain(data_dir / "spam.jsonl.gz")
    watched = Watched(domains["sms"][:2000], domains["sms"][2000:3000], MultinomialNB(alpha=0.01))
    comments = domains["youtube"][:500]
    assert not watched.assess(comments).whole.shares.moved
    found = watched.health(comments)
    assert (found.state, found.reason.cause, found.reason.class_name) == ("unsure", Cause.NEW_TRAFFIC, "spam")
    assert "recall seems to fall most for `spam`" in health_sentence(found, ())
    assert watched.health(domains["sms"][3000:3500]).reason.class_name is None


def test_a_class_whose_answers_collapse_is_never_fine_and_is_named(spam):
    watched, sms, youtube = spam
    records = of_class(sms, "ham")[:480] + of_class(youtube, "spam")[:20]
    found = watched.health(records, Objective(material_loss=0.5))
    assert (found.state, found.reason.cause, found.reason.class_name) == (
        "unsure",
        Cause.CLASS_COLLAPSED,
        "spam",
    )
    assert found.reason.share < 0.02 < 0.08 < found.reason.reference_share
    caught = [record.prediction == "spam" for record in of_class(watched.logged(records), "spam")]
    assert watched.assess(records).whole.confusion.of_class("spam").recall.low <= np.mean(caught) < 0.3


def test_a_few_answers_of_a_rare_class_are_luck_in_one_window_but_not_in_several(spam):
    _, sms, _ = spam
    ham, junk = of_class(sms, "ham"), of_class(sms, "spam")
    rare = Watched(ham[:800] + junk[:60], ham[800:1580] + junk[60:80])
    objective, recent = Objective("macro_f1"), RecentAnswers()
    assessment = rare.assess(ham[1600:1850])
    found, figure = health(objective, None, assessment), assessment.whole.confusion.macro_f1
    assert figure.estimate + 0.1 < figure.baseline < figure.high
    assert found.state == "fine"
    assert "chance explains such a fall" in health_sentence(found, ())

    shares = assessment.whole.shares
    for window in [replace(shares, answers=shares.reference_answers)] * 5 + [shares] * 4:
        recent.add(window, 0)
    assert recent.moved_lately(shares)
    assert not recent.moved(shares)
    lasting = replace(assessment, whole=replace(assessment.whole, ordinary=False))
    assert health(objective, None, lasting).state == "unsure"


def test_an_audits_sentence_has_the_present_windows_interval():
    figure = Figure(0.35, 0.29, 0.41, 0.64, -0.3, -0.29)
    reason = HealthReason(Cause.AUDIT, "accuracy", figure, labels=480, earlier=True)
    assert "earlier traffic like this puts accuracy at 35% (29% to 41%)" in health_sentence(
        Health("harmed", reason), ()
    )


def test_a_tripled_share_of_spam_is_a_change_of_class_mix(spam):
    watched, sms, _ = spam
    found = watched.health(of_class(sms, "ham")[:320] + of_class(sms, "spam")[:180])
    assert (found.reason.cause, found.reason.class_name) == (Cause.CLASS_MIX, "spam")
    assert found.reason.unfamiliar < 0.1


def test_a_segment_in_trouble_is_not_hidden_by_the_others(spam):
    watched, sms, youtube = spam
    records = [changed(record, segment=f"app {n % 4}") for n, record in enumerate(sms)]
    assert watched.health(records).state == "fine"
    found = watched.health(records + [changed(record, segment="comments") for record in youtube[:100]])
    assert (found.state, found.reason.segment) == ("unsure", "comments")


@pytest.mark.parametrize(
    ("prediction", "cause"), [(None, Cause.NO_PREDICTIONS), ("LABEL_1", Cause.UNKNOWN_CLASS_NAMES)]
)
def test_answers_that_cannot_be_judged_are_blind(spam, prediction, cause):
    watched, sms, _ = spam
    sums = watched.sums([changed(record, prediction=prediction) for record in sms[:100]])
    assessment = watched.estimator.assess(sums) if prediction else None
    found = health(Objective(), watched.estimator.answer_shares(sums), assessment)
    assert (found.state, found.reason.cause) == ("blind", cause)


@pytest.mark.parametrize(("labels", "windows"), [(100, 1), (400, 1), (400, 8)])
def test_labels_on_like_traffic_narrow_the_interval_about_as_far_as_they_can(spam, labels, windows):
    watched, _, youtube = spam
    evidence = watched.labelled(youtube[:500], labels, windows).evidence("accuracy")
    assessment, later = watched.assess(youtube[500:], evidence), watched.logged(youtube[500:])
    accuracy, recall = assessment.accuracy, assessment.whole.confusion.of_class("spam").recall
    assert accuracy.high - accuracy.low < 1.25 * 2 * 1.645 * (0.25 / labels + 0.25 / len(later)) ** 0.5
    assert accuracy.estimate == pytest.approx(np.mean([r.label == r.prediction for r in later]), abs=0.08)
    assert recall.high < 0.4
    assert health(Objective(), None, assessment).state == "harmed"


def test_a_labelled_domain_in_the_archive_gives_an_interval_as_narrow_as_its_labels_allow(spam):
    watched, sms, youtube = spam
    domains = {"reference": watched.logged(sms[:1000]), "stream@1": watched.logged(youtube[:400])}
    estimator = calibrate_model(domains).estimator
    for records in (youtube[400:900], youtube[900:1150] + sms[1000:1250]):
        sums, truth = sums_of(estimator, None, watched.logged(records))
        accuracy = estimator.assess(sums).accuracy
        assert accuracy.estimate == pytest.approx(truth, abs=0.06)
        assert accuracy.high - accuracy.low < 0.2


def test_labels_of_familiar_traffic_do_not_vouch_for_new_traffic(spam):
    watched, sms, youtube = spam
    evidence = watched.labelled(sms, 2000, 4).evidence("accuracy")
    assert health(Objective(), None, watched.assess(sms[:350] + youtube[:150], evidence)).state == "unsure"


def test_late_labels_show_harm_by_themselves_until_newer_ones_rule_it_out(spam):
    watched, sms, youtube = spam
    estimator, now = watched.estimator, watched.assess(sms[:500])
    realised = watched.labelled(youtube[:500], 100)

    def state(objective):
        return health(objective, None, now, realised.confusions(estimator.classes, estimator.reference))

    assert (state(Objective()).state, state(Objective()).reason.cause) == ("harmed", Cause.LABELS)
    floored = state(Objective(floors={"spam": {"recall": 0.5}}, material_loss=1))
    assert (floored.state, floored.reason.class_name, floored.reason.metric) == ("harmed", "spam", "recall")
    newer, logged = WindowLabels(900), watched.logged(sms[:500])
    newer.take(logged, [record.prediction for record in logged], estimator.classes)
    realised.learn(newer, newer.labels)
    assert state(Objective()).state == "fine"


def test_labels_that_were_stored_without_their_classes_still_count():
    stored = STATE_CODEC.encode(WindowLabels(1, labels=100)).replace(b',"confusion":{}', b"")
    stored = stored.replace(b'"answers":{}', b'"answers":{"any":{"count":100,"total":60}}')
    realised = RealisedPerformance(LabelState(), [STATE_CODEC.decode(WindowLabels, stored)])
    [pool] = realised.confusions(["a", "b"], Baseline.of(np.array([[450, 50, 0], [50, 450, 0], [0, 0, 0]])))
    assert pool.accuracy.estimate == pytest.approx(0.6)
    assert loss_state(Objective(), pool) == "harmed"


def test_a_corrected_label_moves_its_count_and_no_unknown_name_is_kept():
    labels = WindowLabels(1, kept=2)
    labels.mark("a", None, "a", "ab")
    labels.mark("a", "a", "b", "ab")
    labels.mark("b", None, "some private text", ["a", "b"])
    assert labels.counts() == {"b": {"a": 1}, "": {"b": 1}}


@pytest.fixture(scope="module")
def commits(dataset):
    records = random.Random(0).sample(dataset("commits"), 7000)
    return [Record(record.text, label=record.label) for record in records]


def test_a_new_version_with_softer_confidence_is_no_loss_but_worse_answers_are(commits):
    watched = Watched(commits[:2000], [changed(record, model="v1") for record in commits[2000:3000]])
    estimator, anchor = watched.estimator, None

    def estimate(records, version, *, soften=True):
        nonlocal anchor
        logged = [
            changed(r, model=version, confidence=r.confidence * (0.6 if soften else 1)) for r in records
        ]
        anchor = estimator.anchored(anchor, sums := watched.sums(logged))
        anchor = STATE_CODEC.decode(ConfidenceAnchor, STATE_CODEC.encode(anchor))
        return estimator.assess(sums, anchor=anchor).accuracy.estimate

    first, second = watched.logged(commits[3000:4000]), watched.logged(commits[4000:5000])
    before = estimate(first, "v1", soften=False)
    assert estimate(first, "v2") == pytest.approx(before, abs=0.015)
    assert estimate(second, "v2") == pytest.approx(before, abs=0.03)
    assert estimate([changed(record, prediction="docs") for record in second], "v3") < before - 0.2
    anchor = ConfidenceAnchor("v1", familiar_documents=10**6)
    assert estimate(first, "v1") < before - 0.05


def test_a_reference_that_the_model_was_trained_on_gives_no_baseline(commits):
    watched = Watched(commits[:2000], commits[:1000])
    found, assessment = watched.health(commits[3000:3500]), watched.assess(commits[3000:3500])
    assert (found.state, found.reason.cause) == ("unsure", Cause.TRAINED_ON_REFERENCE)
    truth = np.mean([record.label == record.prediction for record in watched.logged(commits[3000:3500])])
    assert watched.estimator.baseline > truth + 0.2
    assert found.reason.figure.baseline is None
    assert assessment.accuracy.low < truth < assessment.accuracy.high


@pytest.fixture(scope="module")
def many_classes():
    """A model of 200 classes that is right four times in five, and a maker of its traffic."""
    rng = random.Random(0)

    def traffic(count):
        labels = [rng.randrange(200) for _ in range(count)]
        answers = [label if rng.random() < 0.8 else rng.randrange(200) for label in labels]
        return [
            Record(
                f"topic{label} about{answer} word{rng.randrange(300)}",
                label=f"class {label}",
                prediction=f"class {answer}",
                confidence=rng.uniform(0.3, 0.7) + 0.3 * (label == answer),
                segment=f"user {rng.randrange(30)}",
            )
            for label, answer in zip(labels, answers, strict=True)
        ]

    return calibrate_model({"reference": traffic(2000)}).estimator, traffic


def test_200_classes_have_small_sums_that_add_up_to_a_whole_confusion_matrix(many_classes):
    estimator, traffic = many_classes
    records = traffic(1000)
    whole, first, second = (
        sums_of(estimator, None, own)[0] for own in (records, records[:300], records[300:])
    )
    assert len((first + second).segments) == MAX_SEGMENTS
    assert len(STATE_CODEC.pack(replace(whole, segments={}))[1]) < 5000
    assert len(STATE_CODEC.pack(whole)[1]) < 20_000
    assessment = estimator.assess(whole)
    matrix = assessment.whole.confusion.matrix
    assert matrix == pytest.approx(estimator.assess(first + second).whole.confusion.matrix, abs=1e-6)
    assert matrix.min() >= 0
    assert matrix.sum(axis=0) * 1000 == pytest.approx(whole.whole.answers)
    assert matrix.trace() == pytest.approx(assessment.accuracy.estimate) == pytest.approx(0.8, abs=0.04)
    assert health(Objective(), assessment.whole.shares, assessment).state == "fine"


def test_logged_probabilities_say_which_class_the_mistakes_belong_to(many_classes):
    estimator, traffic = many_classes
    plain = [changed(record, confidence=0.3, text="what") for record in traffic(500)]
    logged = [changed(r, probabilities={r.prediction: 0.3, "class 7": 0.29, "class 8": 0.01}) for r in plain]
    without, with_them = (
        estimator.assess(sums_of(estimator, None, records)[0]).whole.confusion for records in (plain, logged)
    )
    row = estimator.classes.index("class 7")
    assert with_them.matrix[row].sum() > 5 * without.matrix[row].sum()


def test_a_score_counts_the_metric_the_costs_and_the_floors():
    labels, answers = list("aaaaaabbbc"), [*"aaaaabbba", None]
    costs = Objective("cost", {"b": {"a": 10}}, 2, {"a": {"recall": 0.8}, "b": {"precision": 0.7}})
    assert score(Objective(), labels, answers).value == pytest.approx(0.7)
    expected = f1_score(labels, [answer or "none" for answer in answers], labels=list("abc"), average="macro")
    assert score(Objective("macro_f1"), labels, answers).value == pytest.approx(expected)
    assert score(costs, labels, answers).value == pytest.approx(1.4)
    assert [(floor.class_name, floor.metric) for floor in score(costs, labels, answers).broken_floors] == [
        ("b", "precision")
    ]


def test_equal_costs_give_what_accuracy_gives_in_any_currency(spam):
    watched, _, youtube = spam
    assessment, objective = (
        replace(watched.assess(youtube[:500]), gain=0.02),
        Objective("cost", error_cost=30),
    )
    confusion = assessment.whole.confusion
    assert objective.figure(confusion).estimate == pytest.approx(30 * (1 - assessment.accuracy.estimate))
    assert objective.material(confusion) == pytest.approx(30 * 0.05)
    assert at_stake(objective, assessment) == pytest.approx((30, assessment.credible_loss))


@given(
    st.floats(0, 0.5),
    st.lists(st.floats(0, 0.2), min_size=6, max_size=6),
    st.sampled_from(["accuracy", "macro_f1", "cost"]),
)
def test_a_wider_interval_never_turns_harmed_into_fine(wrong, widths, metric):
    baseline = Baseline.of(np.array([[450, 50, 0], [50, 450, 0], [0, 0, 0]]))
    matrix = np.array([[0.5 - wrong, 0.05, 0], [wrong, 0.45, 0], [0, 0, 0]])
    slope = np.array([[-1, 0, 0], [1, 0, 0], [0, 0, 0]])
    narrow, wide = (
        loss_state(
            Objective(metric),
            Confusion("ab", matrix, 500, baseline, Uncertainty(noise, noise, down, up), slope),
        )
        for noise, down, up in (np.array(widths[:3]) / 10, np.add(widths[:3], widths[3:]) / 10)
    )
    assert wide in (narrow, "unsure")


def test_a_spot_check_adds_no_noisy_domain_but_labels_on_new_text_add_one(spam):
    watched, sms, youtube = spam
    sizes = []
    for traffic in (sms[1000:1200], youtube[:200]):
        exported = [changed(record, chosen=n == 0) for n, record in enumerate(watched.logged(traffic))]
        domains = {"reference": watched.logged(sms[:1000]), "stream@day": exported}
        sizes.append(calibrate_model(domains).estimator.validation.sizes[1])
    assert sizes[0] == 0 < sizes[1]


def test_a_class_that_the_reference_lacks_has_no_baseline():
    # The model gave `new` to two of the reference's documents, all of which are `old`.
    baseline = Baseline.of(np.array([[8.0, 2, 0], [0, 0, 0], [0, 0, 0]]))
    matrix = np.array([[0.5, 0.1, 0], [0, 0.4, 0], [0, 0, 0]])
    confusion = Confusion(["old", "new"], matrix, 100, baseline, Uncertainty(0.01, 0.01))
    old, new = map(confusion.of_class, confusion.classes)
    assert (old.precision.baseline, old.recall.baseline) == pytest.approx((1, 0.8))
    assert (new.precision.baseline, new.recall.baseline) == (None, None)
