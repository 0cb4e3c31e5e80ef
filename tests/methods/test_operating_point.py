import random
from dataclasses import replace

import numpy as np
import pytest

from adapters.artifacts.card import facts_of, summary
from adapters.jobs.train_model import train_model
from monitor.models.classifier import Predictions
from monitor.performance.objective import Objective, score
from monitor.records import Record
from monitor.training.bilstm import BiLstm
from monitor.training.hyperparameters import TrainingSettings
from monitor.training.operating_point import OperatingPoint, with_enough_validation
from monitor.training.paired import post_promotion_check
from monitor.training.pipelines import corpus_of
from monitor.training.validation import Validation

CLASSES = ["ham", "spam"]
RECALL = Objective(floors={"spam": {"recall": 0.8}})


def messages(count, seed):
    """One in twenty is spam, whose words only lean to one end of the vocabulary."""
    rng = random.Random(seed)
    labels = rng.choices(CLASSES, [19, 1], k=count)
    texts = (" ".join(f"w{rng.gauss(3 * (own == 'spam'), 4):.0f}x" for _ in range(6)) for own in labels)
    return [Record(text.replace("-", "m"), label=own) for text, own in zip(texts, labels, strict=True)]


def scored(count, seed):
    """Labels, and calibrated logits for them."""
    rng = np.random.default_rng(seed)
    labels = (rng.random(count) < 0.05).astype(int)
    return labels, np.outer(2 * rng.normal(2 * labels) - 2 - np.log(19), [0, 1])


def fitted(objective, count=2000, seed=0):
    labels, logits = scored(count, seed)
    validation = Validation(np.arange(count), labels, np.full(count, 1 / count), True)
    return OperatingPoint.of(objective, CLASSES, validation, logits)


def on_new_documents(objective, offsets):
    labels, logits = scored(20_000, 1000)
    return score(
        objective, *(np.take(CLASSES, own).tolist() for own in (labels, (logits + offsets).argmax(1)))
    )


@pytest.mark.parametrize("floors", [{"recall": 0.8}, {"precision": 0.75}, {"recall": 0.55, "precision": 0.3}])
def test_a_floor_holds_on_new_documents(floors):
    objective = Objective(floors={"spam": floors})
    assert on_new_documents(objective, 0).broken_floors
    broken = [
        bool(on_new_documents(objective, fitted(objective, seed=n).offsets).broken_floors) for n in range(8)
    ]
    assert sum(broken) <= 1


def test_a_floor_costs_no_more_than_it_must():
    assert fitted(Objective(floors={"spam": {"recall": 0.1}})).offsets == [0, 0]
    assert 0.8 <= fitted(RECALL).floors[0].low < 0.82


def test_floors_that_the_data_does_not_allow_are_reported():
    floors = fitted(Objective(floors={"spam": {"recall": 0.95, "precision": 0.95}})).floors
    assert any(each.estimate < each.floor for each in floors)
    unseen = OperatingPoint.of(
        RECALL, CLASSES, Validation(np.arange(2), np.zeros(2, int), np.full(2, 0.5), True), np.eye(2)
    )
    assert (unseen.floors[0].documents, unseen.offsets) == (0, [0, 0])


@pytest.mark.parametrize("objective", [Objective("macro_f1"), Objective("cost", {"spam": {"ham": 20}})])
def test_the_metric_improves_on_new_documents(objective):
    before, after = (on_new_documents(objective, own).value for own in (0, fitted(objective).offsets))
    assert objective.sign * (after - before) > 0.01


def test_a_rare_class_gets_more_validation_documents_and_none_is_trained_on():
    corpus, _ = corpus_of({"a": messages(1500, 0), "b": messages(500, 1)}, messages(50, 2), [])
    wider = with_enough_validation(corpus, RECALL)
    assert with_enough_validation(corpus, Objective()) is corpus
    assert len(wider.validation.rows) == pytest.approx(500, abs=5)
    assert wider.validation.weights.sum() == pytest.approx(1)
    assert sorted(np.concatenate([wider.validation.rows, *wider.sources.values()])) == list(range(2000))


@pytest.mark.parametrize("encoder", ["fast", "bilstm"])
def test_a_trained_model_meets_the_floor_and_its_card_says_so(encoder, tmp_path, monkeypatch):
    monkeypatch.setattr(BiLstm, "schedule", replace(BiLstm.schedule, steps_per_pull=2))
    source, test = messages(1000, 0), messages(2000, 1)
    words = sorted({word for record in source for word in record.text.split()})
    (glove := tmp_path / "glove.txt").write_text(
        "\n".join(f"{word} {word[1:-1].replace('m', '-')} 1" for word in words)
    )
    settings = TrainingSettings(encoder, beta=0, pretrained=str(glove), objective=RECALL)
    trained = train_model(corpus_of({"a": source}, test[:50], [])[0], settings)
    found = score(RECALL, [each.label for each in test], trained.model.predict(test).labels)
    assert not found.broken_floors
    assert found.confusion.of_class("spam").precision.estimate > 0.07
    card = " ".join(text for _, text in summary(facts_of({}, [], settings, trained.training_report)))
    assert "The floor of 80% on recall for `spam` is met" in card


def test_a_model_is_not_rolled_back_for_the_accuracy_that_a_floor_cost():
    labels, logits = scored(2000, 3)
    records = [Record(str(n), label=CLASSES[label]) for n, label in enumerate(labels)]
    old, new = (Predictions.likeliest(logits + own, CLASSES) for own in (0, fitted(RECALL).offsets))
    assert not post_promotion_check(records, old, new, Objective())[0]
    assert post_promotion_check(records, old, new, RECALL)[0]
    always = Predictions.likeliest(logits + np.array([0, 1e6]), CLASSES)
    assert not post_promotion_check(records, old, always, RECALL)[0]
