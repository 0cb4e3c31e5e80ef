"""What training gives, whatever the encoder."""

from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path

from adapters.artifacts.gate_report import Facts
from monitor.models.classifier import Model, SlowModel
from monitor.training.training_report import TrainingReport


@dataclass(frozen=True)
class Trained:
    model: Model | SlowModel
    training_report: TrainingReport | None  # None for `retrain.command` without torch
    save: Callable[[Path], None]  # as a bundle, less its card
    facts: Facts = field(default_factory=dict)  # for the card, beside the report's
