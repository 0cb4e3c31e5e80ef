import random
from dataclasses import replace
from itertools import count
from typing import get_args

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

from adapters.artifacts.card import facts_of, summary
from adapters.artifacts.pretrained import read_glove
from adapters.demo.reviews import reviews
from monitor.errors import InputError
from monitor.models.archive import Archive
from monitor.progress import silently
from monitor.records import Record
from monitor.text.features import Terms
from monitor.training.adapt import adapt_fast, adapt_light
from monitor.training.bag import BagNetwork
from monitor.training.bilstm import BiLstm
from monitor.training.corpus import Corpus
from monitor.training.heavy import HeavyNetwork
from monitor.training.hyperparameters import BETAS, CANDIDATES, Distance, Policy, TrainingSettings
from monitor.training.losses import distance_loss
from monitor.training.pipelines import corpus_of
from monitor.training.self_training import PseudoLabels
from monitor.training.source_weights import reweighted
from monitor.training.trainer import Trainer, TrainingPlan, no_time_budget
from monitor.training.transformer import LEAST_TOKENS, cropped
from monitor.training.validation import Gain, Validation

CAMERAS = reviews("cameras", 500, seed=1)
SOURCES = {name: reviews(name, 500, seed=0) for name in ("novels", "phones", "groceries")}


def accuracy(classifier, records=CAMERAS):
    return np.mean(
        np.array(classifier.predict(Terms.of_records(records)).labels) == [r.label for r in records]
    )


def adapted(archive, target=CAMERAS, labelled=(), **settings):
    return adapt_fast(Corpus.of(archive, target, labelled), TrainingSettings(**settings))


def flipped(records):
    return [Record(r.text, label="positive" if r.label == "negative" else "negative") for r in records]


@pytest.fixture(scope="module")
def archive():
    return Archive.of(SOURCES)


def test_a_default_job_learns_the_target_with_every_part_and_repeats(archive):
    (first, training_report), (again, _) = (adapted(archive) for _ in range(2))
    assert accuracy(first) > 0.88
    assert np.array_equal(first.weights, again.weights)
    trial = training_report.distance_trial
    assert (trial.distance, trial.beta) in CANDIDATES
    assert training_report.pseudo_labels > 200
    assert all(
        len(values) == sum(training_report.pulls.values()) for values in training_report.values.values()
    )


@pytest.mark.parametrize("policy", sorted(set(get_args(Policy)) - {TrainingSettings.bandit}))
def test_a_job_learns_the_target_with_each_other_bandit(archive, policy):
    classifier, training_report = adapted(archive, beta=0.01, bandit=policy)
    assert accuracy(classifier) > 0.88
    assert min(training_report.pulls.values()) > 0


@pytest.mark.parametrize("labels", [0, 100])
@pytest.mark.parametrize("clear", [False, True])
def test_a_distance_loss_is_used_only_for_a_clear_gain_and_the_card_says_so(monkeypatch, labels, clear):
    monkeypatch.setattr(Gain, "is_clear", clear)
    archive, labelled = Archive.of({"phones": SOURCES["phones"]}), reviews("cameras", labels, seed=2)
    model, report = adapted(archive, labelled=labelled, distance="l2")
    trial = report.distance_trial
    assert (trial.beta in BETAS, trial.trained_in_full) == (True, clear or bool(labels))
    assert report.beta == (trial.beta if clear else 0)
    card = "\n".join(text for _, text in summary(facts_of({}, [], TrainingSettings(), report)))
    assert (f"`l2` at β = {trial.beta:g}: " in card, "no distance loss (β = 0)" in card) == (True, not clear)
    assert accuracy(model) > 0.85


def test_a_gain_is_clear_only_beyond_its_noise():
    rng = np.random.default_rng(0)
    labels = rng.integers(2, size=200)
    validation = Validation(np.arange(200), labels, np.full(200, 1 / 200), True)

    def model(skill):
        return skill * np.eye(2)[labels] + rng.normal(size=(200, 2))

    assert 0 < np.mean([validation.gain(model(1), model(1)).is_clear for _ in range(200)]) < 0.1
    assert validation.gain(model(2), model(1)).is_clear
    assert not validation.gain(5 * (same := model(1)), same).loss > 1e-6


def test_the_class_conditional_distance_ignores_class_shares():
    classes = torch.eye(2)[[0, 0, 0, 1, 0, 1, 1, 1]]
    source, target = (classes @ torch.tensor([[1.0, 0], [-1, 0]])).split(4)
    assert (
        distance_loss("class_conditional", source, target, classes)
        < 1e-4
        < distance_loss("l2", source, target)
    )
    assert distance_loss("class_conditional", source, target + 1, classes) > 0.5


def test_only_the_farthest_sources_are_masked(archive):
    _, training_report = adapted(archive, beta=0.01, mask_quantile=0)
    assert sorted(training_report.masked) == ["groceries", "novels"]
    assert min(training_report.distances, key=training_report.distances.get) == "phones"


@pytest.mark.parametrize("labels", [200, 0])
def test_the_bandit_alone_shuns_a_source_with_random_labels(labels):
    rng = random.Random(0)
    noise = [
        Record(r.text, label=rng.choice(["positive", "negative"])) for r in reviews("phones", 1500, seed=4)
    ]
    archive = Archive.of({"phones": reviews("phones", 1500, seed=0), "noise": noise})
    report = adapted(archive, labelled=reviews("cameras", labels, seed=2))[1]
    assert report.pulls["noise"] < report.pulls["phones"] / 2
    assert report.favour["noise"] < 0.3 < report.favour["phones"] == 1


def test_a_hybrid_network_trains_under_softmax_in_place_of_the_default_bandit(monkeypatch):
    monkeypatch.setattr(BagNetwork, "schedule", replace(BagNetwork.schedule, min_pulls=10))
    corpus = Corpus.of(Archive.of({name: own[:60] for name, own in SOURCES.items()}), CAMERAS[:20], [])
    sentences = np.random.default_rng(0).standard_normal((len(corpus.texts), 8), np.float32)
    default, softmax = (
        adapt_light(replace(corpus, sentences=sentences), settings, no_time_budget, silently).report.favour
        for settings in (TrainingSettings(beta=0), TrainingSettings(beta=0, bandit="softmax"))
    )
    assert default == softmax


def test_neither_held_out_labels_nor_the_targets_reach_training(archive):
    poisoned = replace(archive, label=np.where(archive.held_out, 1 - archive.label, archive.label))
    clean, other = adapted(archive, beta=0.01)[0], adapted(poisoned, flipped(CAMERAS), beta=0.01)[0]
    assert np.array_equal(clean.weights, other.weights)


def test_self_training_gains_on_a_target_that_is_mostly_one_class(fdu):
    archive, kitchen = Archive.of({"books": fdu("books")}), fdu("kitchen_housewares")
    first, second = ([r for r in kitchen if r.label == label] for label in archive.classes)
    target = first + second[: len(first) // 6]
    with_it, without = (adapted(archive, target, beta=0.01, self_training=on)[0] for on in (True, False))
    assert accuracy(with_it, target) > accuracy(without, target)
    assert accuracy(with_it, second) > 0.6


@given(st.integers(0, 99), st.integers(2, 6), st.floats(-4, 4))
def test_pseudo_labels_keep_the_predicted_class_shares(seed, classes, lean):
    logits = np.random.default_rng(seed).normal(size=(200, classes)) + lean * (np.arange(classes) == 0)
    chosen = PseudoLabels.of(np.arange(200), logits, 0.5, np.full(classes, 1 / classes))
    predicted = np.bincount(logits.argmax(axis=1), minlength=classes)
    assert np.array_equal(np.bincount(chosen.labels, minlength=classes), predicted // 2)
    assert np.array_equal(chosen.labels, logits[chosen.rows].argmax(axis=1))


def test_the_distance_loss_brings_source_and_target_together_unless_masked():
    target = [record for record in CAMERAS if record.label == "positive"]
    corpus = Corpus.of(Archive.of({"phones": SOURCES["phones"]}), target, [])

    def gap(beta, masked=()):
        plan = TrainingPlan(corpus, TrainingSettings(), {"phones": 1}, list(masked), no_time_budget, silently)
        trainer = Trainer(plan, BagNetwork(corpus, 0), beta)
        trainer.train_at_full_rate()
        trainer.decay_learning_rate()
        here, there = (
            np.diff(trainer.network.logits(rows)) for rows in (corpus.sources["phones"], corpus.target)
        )
        return abs(here.mean() - there.mean()) / here.std()

    assert gap(1.0) < gap(0.0) / 2
    assert gap(1.0, masked=["phones"]) == gap(0.0)


@pytest.mark.parametrize("name", get_args(Distance))
@given(st.integers(0, 99), st.integers(2, 5), st.sampled_from([1e-6, 1, 1e4]))
def test_a_loss_is_stable_on_batches_far_smaller_than_the_width(name, seed, size, scale):
    source, target = scale * torch.randn(2, size, 48, generator=torch.Generator().manual_seed(seed))
    classes = torch.eye(7)[(seed + torch.arange(2 * size) ** 2) % 7]
    loss = distance_loss(name, source.requires_grad_(), target, classes)
    loss.backward()
    assert -1e-5 < loss.item() < 30
    assert source.grad.isfinite().all()


def test_training_stops_early_once_nothing_improves_and_keeps_to_a_time_budget():
    corpus = Corpus.of(Archive.of({"phones": reviews("phones", 4000, seed=0)}), CAMERAS, [])
    _, free = adapt_fast(corpus, TrainingSettings(beta=0.01))
    ticks = count()
    model, hurried = adapt_fast(corpus, TrainingSettings(), spent=lambda: next(ticks) / 30)
    assert free.stopped.startswith("early")
    assert hurried.stopped == "by the time budget"
    assert hurried.pulls["phones"] < 30 < free.pulls["phones"]
    assert accuracy(model) > 0.85


def test_many_uneven_domains_that_each_lack_most_classes():
    rng = random.Random(0)

    def documents(count, classes):
        labels = rng.choices(classes, k=count)
        return [
            Record(f"k{label} w{rng.randrange(300)} w{rng.randrange(300)}", label=f"c{label}")
            for label in labels
        ]

    sources = {
        f"d{n}": documents(2000 if n == 0 else 20, [(n + k) % 40 for k in range(4)]) for n in range(55)
    }
    target = documents(400, range(40))
    corpus, excluded = corpus_of(sources, target, [])
    model, training_report = adapt_fast(corpus, TrainingSettings())
    assert (excluded, len(training_report.pulls)) == ([], 55)
    assert accuracy(model, target) > 0.95


def test_a_bilstms_answer_does_not_depend_on_its_batch(archive, table):
    model = BiLstm.maker(Corpus.of(archive, CAMERAS, []), table.word_vectors, 0)()
    records = [CAMERAS[0], Record("?!"), Record("lens " * 5000), Record("unheardof")]
    alone = [model.predict([record]).confidence[0] for record in records]
    assert model.predict(records).confidence == pytest.approx(alone, abs=1e-5)


def test_a_steadied_network_sheds_the_lean_of_its_last_batches(archive, table):
    corpus = Corpus.of(archive, CAMERAS, [])
    network = HeavyNetwork(BiLstm.maker(corpus, table.word_vectors, 0)(), corpus.texts)
    rows = corpus.target[:8]

    def lean():
        return float(np.diff(network.logits(rows)).mean())

    for label in [0, 1] * 15 + [1] * 4:
        logits = network.forward(rows, training=True)[1]
        network.optimiser_step(torch.nn.functional.cross_entropy(logits, torch.full((len(rows),), label)))
    before = lean()
    network.load_average_weights()
    assert abs(lean()) < before / 2


@given(st.integers(1, 384), st.integers(0, 1000))
def test_a_crop_is_one_stretch_between_the_markers(length, seed):
    tokens = list(range(length))
    own = cropped(tokens, np.random.default_rng(seed))
    assert (own[0], own[-1]) == (0, length - 1)
    assert min(length, LEAST_TOKENS + 2) <= len(own) <= length
    assert set(np.diff(own[1:-1])) <= {1}
    assert len(set(own)) == len(own)


@pytest.mark.parametrize("start", ["", "\ufeff", "3 2\r\n"])
def test_glove_files_as_they_are_published(tmp_path, start):
    (path := tmp_path / "glove.txt").write_text(
        f"{start}Good 1 2\r\ngood 9 9\r\nbad . . 5 5\r\n\r\nbad 3 4 \r\n", "utf-8"
    )
    vectors = read_glove(path, ["bad", "good", "other"])
    assert vectors[:2].tolist() == [[3, 4], [1, 2]]
    assert vectors[2].any()


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (b"a 1 2\ngood 1\n", "line 2"),
        (b"good 1 nan\n", "line 1"),
        (b"PK\x03\x04\xff", "unpacked"),
        (b"gut 1 2", "none of"),
    ],
)
def test_a_bad_glove_file_is_named(tmp_path, content, cause):
    (path := tmp_path / "glove.txt").write_bytes(content)
    with pytest.raises(InputError, match=cause):
        read_glove(path, ["good"])


def test_the_lstm_is_kept_out_of_cuda_autocast_where_cudnn_would_use_float16():
    model, seen = BiLstm(["a", "b"], np.array([1]), np.ones((2, 4))), []
    for layer in (model.ahead, model.back, model.head):
        layer.register_forward_hook(lambda *_: seen.append(torch.is_autocast_enabled("cuda")))
    torch.set_autocast_enabled("cuda", True)  # the context manager declines to, without a GPU
    try:
        model.read(["some words"])
    finally:
        torch.set_autocast_enabled("cuda", False)
    assert seen == [False, False, True]


def test_exported_labels_are_not_outvoted_by_a_larger_source_that_disagrees():
    traffic = reviews("novels", 900, seed=3)
    other = {"positive": "negative", "negative": "positive"}
    flipped = [Record(each.text, label=other[each.label], chosen=True) for each in traffic]
    agreeing = [Record(each.text, label=each.label, chosen=True) for each in traffic]
    factors = []
    for labels in (flipped[:200], agreeing[:200]):
        archive = Archive.of({"reference": reviews("novels", 1000, seed=0), "stream@day": labels})
        corpus = Corpus.for_gate(archive, traffic)
        factors.append(reweighted(corpus, dict.fromkeys(corpus.sources, 1.0))[1])
    assert factors[0] < 0.1 < factors[1]
