"""Finding the classifier that the user serves among a job's inputs, and the answers that they lack."""

import logging
from collections.abc import Sequence
from dataclasses import replace

from adapters.artifacts.card import read_facts
from adapters.artifacts.classifier_files import is_classifier
from adapters.artifacts.classifier_report import OWN_CLASSIFIER
from adapters.jobs.folder import JobFolder, RetrainTask, Task
from adapters.jobs.own_classifier import OwnClassifier, classifier_to_train
from monitor.errors import InputError
from monitor.models.archive import REFERENCE
from monitor.records import Record
from monitor.training.missing_answers import unanswered_domains, with_missing_answers
from monitor.training.pipelines import Domains

log = logging.getLogger(__name__)


def classifier_to_retrain(
    folder: JobFolder, task: RetrainTask, labelled: Sequence[Record], logged: Sequence[Record]
) -> OwnClassifier | None:
    """`retrain.pretrained` or its promoted descendant: whichever gives more of the `logged` answers.

    Where they do as well, it is the descendant, unless the setting has changed since that was trained.
    """
    if task.pretrained is None:
        return None
    settings, facts = replace(task.training, pretrained=task.pretrained), read_facts(folder.input / "model")
    if OWN_CLASSIFIER not in facts:
        return classifier_to_train(settings, task.classes, labelled, logged)
    promoted = OwnClassifier.of_bundle(folder.input / "model", logged)
    unchanged = facts["pretrained"] == task.pretrained
    if unchanged and not _differences(promoted):
        return promoted
    try:
        named = classifier_to_train(settings, task.classes, labelled, logged)
    except InputError:
        if unchanged:  # the first model need not be kept once it is replaced
            return promoted
        raise
    return named and min((promoted, named) if unchanged else (named, promoted), key=_differences)


def with_its_answers(task: Task, domains: Domains) -> Domains:
    """For a calibration of the user's first model, which goes on without them if the model cannot be run."""
    if not (task.pretrained and unanswered_domains(domains)) or task.unlabelled_reference:
        return domains
    reference = domains.get(REFERENCE, ())
    if all(record.prediction is None for record in reference):  # the built-in model is watched
        return domains
    try:
        if not is_classifier(task.pretrained):
            return domains
        labelled = [record for own in domains.values() for record in own]
        own = OwnClassifier.load(task.pretrained, task.classes, labelled, reference)
    except InputError as error:
        log.warning("%s", error)
        return domains
    return with_missing_answers(domains, own.model, unless_learned=True) if own.in_service else domains


def _differences(classifier: OwnClassifier) -> int:
    return classifier.agreement.documents - classifier.agreement.same if classifier.agreement else 0
