from dataclasses import replace
from itertools import compress

import msgspec
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats

from adapters.demo.reviews import reviews
from adapters.demo.story import unlabelled
from monitor.models.archive import Archive
from monitor.models.classifier import Model, Predictions, SlowModel
from monitor.models.linear import fit_classifier
from monitor.performance.evaluation import Evaluation, OutOfFold
from monitor.performance.objective import Objective
from monitor.records import Record
from monitor.training.breakdown import Change, ClassResults
from monitor.training.corpus import Corpus, unseen_in_training
from monitor.training.gate import Gate, GateEvidence
from monitor.training.paired import Paired, post_promotion_check

CAMERAS = reviews("cameras", 800, seed=1)


@pytest.fixture(scope="module")
def out_of_fold():
    return OutOfFold.of(
        Archive.of({name: reviews(name, 500, seed=0) for name in ("novels", "phones", "groceries")})
    )


@pytest.fixture(scope="module")
def gate(out_of_fold):
    return Gate(out_of_fold, list(map(unlabelled, CAMERAS)))


def trained_on(out_of_fold, *names):
    return Model(fit_classifier(out_of_fold.archive, out_of_fold.archive.rows_of(*names)), list(names))


def verdict(gate, out_of_fold, old, new):
    models = (trained_on(out_of_fold, *each) if isinstance(each, list) else each for each in (old, new))
    return gate.verdict(*(Evaluation.of(model, out_of_fold.archive) for model in models))


def test_only_a_real_gain_on_the_target_passes(gate, out_of_fold):
    assert verdict(gate, out_of_fold, ["novels"], ["novels", "phones"]).passed
    assert not verdict(gate, out_of_fold, ["novels"], ["novels"]).passed
    assert not verdict(gate, out_of_fold, ["novels", "phones"], ["novels"]).passed
    assert not verdict(gate, out_of_fold, ["novels", "phones"], ["novels", "phones", "groceries"]).passed


def test_a_large_gain_excuses_some_loss_elsewhere_but_no_collapse(gate, out_of_fold):
    narrow = verdict(gate, out_of_fold, ["novels", "groceries"], ["phones"])
    assert narrow.passed
    assert narrow.evidence.overall < -0.05

    known = {record.text: record.label for record in [*reviews("phones", 500, seed=0), *CAMERAS]}
    ruined = SlowModel(
        lambda records: Predictions([known.get(r.text, "positive") for r in records], np.ones(len(records))),
        out_of_fold.archive.names,
    )
    assert "over the whole archive" in verdict(gate, out_of_fold, ["novels", "groceries"], ruined).reason


def with_imported_labels(stream, count):
    """An archive's predictions and a target after an import: a fifth is random, the rest selected."""
    novels = reviews("novels", 500, seed=0)
    first = Archive.of({"novels": novels})
    confidence = Model(fit_classifier(first, ~first.held_out), []).predict(stream).confidence
    held_out, hardest = unseen_in_training(stream), np.argsort(confidence)
    rows = [*np.flatnonzero(held_out)[: count // 5], *hardest[~held_out[hardest]][: count - count // 5]]
    imported = [Record(stream[row].text, label=stream[row].label, chosen=not held_out[row]) for row in rows]
    domains = {"novels": novels, "groceries": reviews("groceries", 300, seed=0)}
    out_of_fold = OutOfFold.of(Archive.of(domains | ({"stream@1": imported} if count else {})))
    return out_of_fold, [record if row in rows else unlabelled(record) for row, record in enumerate(stream)]


@pytest.mark.parametrize(("documents", "labels"), [(1200, 0), (200, 0), (1200, 30), (1200, 400), (200, 100)])
def test_answers_learned_by_heart_earn_nothing(documents, labels):
    stream = reviews("cameras", documents, seed=2)
    out_of_fold, target = with_imported_labels(stream, labels)
    old = trained_on(out_of_fold, "novels")
    by_heart = {record.text: record.label for record in compress(stream, ~unseen_in_training(stream))}

    def predict(records):
        answers = old.predict(records)
        return replace(
            answers, labels=[by_heart.get(r.text, a) for r, a in zip(records, answers.labels, strict=True)]
        )

    result = verdict(
        Gate(out_of_fold, target), out_of_fold, old, SlowModel(predict, out_of_fold.archive.names)
    )
    assert (result.passed, result.evidence.judged, result.gain) == (False, 0, 0)


def test_a_job_is_given_no_held_out_document_of_the_target():
    archive = Archive.of({"novels": reviews("novels", 40, seed=0)})
    held_out = list(compress(CAMERAS, unseen_in_training(CAMERAS)))
    assert {record.text for record in held_out}.isdisjoint(Corpus.for_gate(archive, CAMERAS).texts)
    only_held_out = Corpus.for_gate(archive, held_out)
    assert {record.text for record in held_out}.isdisjoint(only_held_out.texts)
    assert np.isfinite(only_held_out.distances()["novels"])


@pytest.mark.parametrize("labelled_are_among_the_latest", [True, False])
def test_the_stated_gain_after_an_import_is_near_the_gain_on_fresh_documents(labelled_are_among_the_latest):
    out_of_fold, target = with_imported_labels(reviews("cameras", 2000, seed=2), 200)
    if not labelled_are_among_the_latest:
        target = list(map(unlabelled, reviews("cameras", 2000, seed=3)))
    old, new = trained_on(out_of_fold, "novels"), trained_on(out_of_fold, *out_of_fold.archive.names)
    fresh = Archive.of({"fresh": reviews("cameras", 3000, seed=4)})
    before, after = (fresh.is_right(model.predict(fresh.records).labels).mean() for model in (old, new))
    result = verdict(Gate(out_of_fold, target), out_of_fold, old, new)
    assert result.passed
    assert result.gain == pytest.approx(after - before, abs=0.05)


def test_a_handful_of_held_out_documents_shows_no_gain(out_of_fold):
    held_out = unseen_in_training(CAMERAS)
    studied, unseen = (list(map(unlabelled, compress(CAMERAS, each))) for each in (~held_out, held_out))
    none, few, many = (
        verdict(Gate(out_of_fold, studied + unseen[:count]), out_of_fold, ["novels"], ["novels", "phones"])
        for count in (0, 2, 60)
    )
    assert (none.passed, few.passed, many.passed) == (False, False, True)
    assert "cannot be compared" in none.reason


def test_confidence_earns_nothing(gate, out_of_fold):
    old = trained_on(out_of_fold, "novels").classifier
    sure = Model(replace(old, weights=64 * old.weights, bias=64 * old.bias), ["novels", "phones"])
    result = verdict(gate, out_of_fold, ["novels"], sure)
    assert (result.passed, result.gain) == (False, 0)


def test_a_model_that_beats_the_proxy_is_not_replaced_by_one_like_the_proxy(gate, out_of_fold):
    truth = {record.text: record.label for record in [*out_of_fold.archive.records, *CAMERAS]}
    perfect = SlowModel(
        lambda records: Predictions([truth[r.text] for r in records], np.ones(len(records))),
        out_of_fold.archive.names,
    )
    refused, passed = (
        verdict(gate, out_of_fold, perfect, out_of_fold.archive.names),
        verdict(gate, out_of_fold, out_of_fold.archive.names, perfect),
    )
    assert refused.evidence.judged > 0 > refused.gain
    assert (refused.passed, passed.passed) == (False, True)


def test_target_labels_overrule_the_proxy_and_only_held_out_ones_count(out_of_fold):
    good = verdict(Gate(out_of_fold, CAMERAS), out_of_fold, ["novels"], ["novels", "phones"])
    assert good.passed
    assert "labels of this traffic" in good.reason
    assert 120 < good.evidence.paired.labels < 200
    flipped = [Record(r.text, label="positive" if r.label == "negative" else "negative") for r in CAMERAS]
    bad = verdict(Gate(out_of_fold, flipped), out_of_fold, ["novels"], ["novels", "phones"])
    assert (bad.passed, bad.evidence.judged) == (False, good.evidence.judged)


@given(st.integers(0, 60), st.integers(0, 60))
def test_the_paired_test_is_the_exact_sign_test(wins, losses):
    chance = stats.binomtest(wins, wins + losses, alternative="greater").pvalue if wins + losses else 1
    assert Paired(200, wins, losses).better(0.05) == (chance < 0.05) == Paired(200, losses, wins).worse(0.05)


def test_copies_of_a_text_are_one_piece_of_evidence():
    old, new = (Predictions([answer] * 30, np.ones(30)) for answer in "ab")
    assert Paired.of([Record("same", label="a")] * 30, old, new) == Paired(1, 0, 1)


def test_the_objective_overrules_accuracy(out_of_fold):
    """The cautious model misses a third of the positives, and the eager one calls everything positive."""
    truth = {record.text: record.label for record in (*out_of_fold.archive.records, *CAMERAS)}

    def model(wrong_on, every):
        def predict(records):
            wrong = [truth[r.text] == wrong_on and len(r.text) % every == 0 for r in records]
            flipped = "negative" if wrong_on == "positive" else "positive"
            labels = [flipped if bad else truth[r.text] for r, bad in zip(records, wrong, strict=True)]
            return Predictions(labels, np.full(len(records), 0.9))

        return Evaluation.of(SlowModel(predict, ["novels"]), out_of_fold.archive)

    gate, cautious, eager = Gate(out_of_fold, CAMERAS), model("positive", 3), model("negative", 1)
    assert gate.verdict(eager, cautious).passed
    assert not gate.verdict(cautious, eager).passed
    misses_are_dear = Objective("cost", {"positive": {"negative": 20}})
    assert gate.verdict(cautious, eager, misses_are_dear).passed
    assert not gate.verdict(eager, cautious, misses_are_dear).passed
    assert not gate.verdict(cautious, eager, Objective(floors={"positive": {"recall": 0.95}})).passed
    mended = gate.verdict(cautious, model("negative", 5), Objective(floors={"positive": {"recall": 0.95}}))
    assert (mended.passed, "meets a floor" in mended.reason) == (True, True)
    floored = gate.verdict(eager, cautious, Objective(floors={"positive": {"recall": 0.95}}))
    assert (floored.passed, "below the floor of 95%" in floored.reason) == (False, True)
    answers = (each.slow.predict(CAMERAS) for each in (cautious, eager))
    assert post_promotion_check(CAMERAS, *answers, misses_are_dear)[0]


def knowing(truth, change):
    """A model that answers `change(record, label)`, given each record's true label."""
    return SlowModel(
        lambda records: Predictions([change(r, truth[r.text]) for r in records], np.ones(len(records))),
        ["novels"],
    )


def test_a_model_that_adds_a_rare_class_passes_unless_it_loses_more_elsewhere():
    """No held-out label names the class, and the one that tells the models apart speaks against the new."""
    refunds = [Record(f"refund my payment for order {number} now", label="refund") for number in range(60)]
    stream = [*reviews("novels", 1940, seed=5), *refunds]
    held_out = unseen_in_training(stream)
    drawn, chosen = list(compress(stream, held_out))[:120], list(compress(stream, ~held_out))[-200:]
    labelled = drawn + [Record(r.text, label=r.label, chosen=True) for r in chosen]
    novels = reviews("novels", 500, seed=0)
    out_of_fold = OutOfFold.of(Archive.of({"novels": novels, "stream@1": labelled}))
    gate = Gate(out_of_fold, [record if record in drawn else unlabelled(record) for record in stream])
    truth = {record.text: record.label for record in (*novels, *stream)}
    old = knowing(truth, lambda _, label: "negative" if label == "refund" else label)

    def with_the_class(spoils):
        new = knowing(truth, lambda record, label: "refund" if spoils(record) else label)
        return verdict(gate, out_of_fold, old, new)

    result = with_the_class(lambda record: record.text == drawn[0].text)
    assert (result.passed, result.evidence.paired) == (True, Paired(120, 0, 1))
    assert result.gain == pytest.approx(0.03, abs=0.02)
    assert not with_the_class(
        lambda record: record.text == drawn[0].text or len(record.text) % 15 == 0
    ).passed


def test_results_are_given_by_domain_by_class_and_in_costs(out_of_fold):
    truth = {record.text: record.label for record in (*out_of_fold.archive.records, *CAMERAS)}
    models = knowing(truth, lambda *_: "negative"), knowing(truth, lambda _, label: label)
    objective = Objective("cost", {"positive": {"negative": 10}})
    evaluations = (Evaluation.of(model, out_of_fold.archive) for model in models)
    breakdown = Gate(out_of_fold, CAMERAS).verdict(*evaluations, objective).breakdown
    tested = [record.label for record in compress(CAMERAS, unseen_in_training(CAMERAS))]
    positive = breakdown.traffic.classes["positive"]
    assert positive == ClassResults(tested.count("positive"), Change(0, 1), Change(None, 1))
    assert breakdown.traffic.cost == Change(pytest.approx(10 * positive.labels / len(tested)), 0)
    assert {name: own.accuracy.new for name, own in breakdown.domains.items()} == {
        "novels": 1,
        "phones": 1,
        "groceries": 1,
    }


def test_a_floor_holds_for_a_class_that_the_targets_labels_miss(out_of_fold):
    truth = {record.text: record.label for record in (*out_of_fold.archive.records, *CAMERAS)}
    models = knowing(truth, lambda *_: "positive"), knowing(truth, lambda *_: "negative")
    evaluations = [Evaluation.of(model, out_of_fold.archive) for model in models]
    gate = Gate(
        out_of_fold, [record if record.label == "negative" else unlabelled(record) for record in CAMERAS]
    )
    assert gate.verdict(*evaluations).passed
    floored = gate.verdict(*evaluations, Objective(floors={"positive": {"recall": 0.5}}))
    assert (floored.passed, "below the floor of 50%" in floored.reason) == (False, True)


@pytest.mark.parametrize(
    ("on_target", "elsewhere", "passed"), [(0.003, 0.05, True), (0.003, 0.02, False), (-0.003, 0.05, False)]
)
def test_a_clear_gain_on_all_domains_makes_up_for_a_doubtful_one_on_the_target(
    gate, on_target, elsewhere, passed
):
    evidence = GateEvidence(
        Paired(80, 4, 4), 280, on_target, margin=0.025, checked=True, overall=elsewhere, overall_error=0.01
    )
    assert gate._verdict_on_accuracy(evidence).passed == passed


def test_exported_labels_set_the_class_shares_of_self_training():
    skewed = [
        record
        for n, record in enumerate(reviews("novels", 1200, seed=0))
        if record.label == "negative" or n % 8 == 0
    ]
    exported = [Record(record.text, label=record.label, chosen=True) for record in CAMERAS[:150]]
    corpus = Corpus.for_gate(Archive.of({"novels": skewed, "stream@1": exported}), CAMERAS)
    assert corpus.class_shares == pytest.approx([0.5, 0.5], abs=0.12)


def test_a_model_that_knows_more_than_the_archive_is_left_to_labels_and_then_credited_in_full():
    novels = reviews("novels", 500, seed=0)
    out_of_fold = OutOfFold.of(Archive.of({"novels": novels}))
    known = {record.text: record.label for record in [*novels, *CAMERAS]}
    perfect = SlowModel(lambda own: Predictions([known[r.text] for r in own], np.ones(len(own))), ["novels"])
    blind = verdict(Gate(out_of_fold, list(map(unlabelled, CAMERAS))), out_of_fold, ["novels"], perfect)
    assert (blind.passed, "cannot be judged yet" in blind.reason) == (False, True)
    seeing = verdict(Gate(out_of_fold, CAMERAS), out_of_fold, ["novels"], perfect)
    assert (seeing.passed, seeing.gain) == (True, seeing.evidence.paired.gain)
    assert msgspec.json.decode(msgspec.json.encode(seeing.evidence))["margin"] > 0  # as the card stores it


def test_labels_that_were_picked_for_their_text_test_no_model(out_of_fold):
    picked = [Record(record.text, label=record.label, chosen=True) for record in CAMERAS]
    found = verdict(Gate(out_of_fold, picked), out_of_fold, ["novels"], ["novels", "phones"])
    assert found.evidence.paired.labels == 0
