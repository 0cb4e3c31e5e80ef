"""Whether a monitor will need torch, so that its absence shows at the start and not in a retrain."""

from pathlib import Path
from typing import NamedTuple

from adapters.artifacts.card import read_facts
from adapters.artifacts.classifier_files import is_classifier
from adapters.artifacts.sentence_encoder import FOLDER, onnx_files
from adapters.artifacts.torch_install import has_torch, require_torch
from adapters.artifacts.vector_source import reference_fingerprint
from adapters.config.schema import DEFAULT_EMBEDDING, Config
from adapters.daemon.job_input import own_classifier
from adapters.formats.datasets import Datasets
from monitor.stream.deployment import Deployment
from monitor.training.hyperparameters import HEAVY_ENCODERS


class TorchNeed(NamedTuple):
    needed_by: str
    alternative: str


def torch_need(
    config: Config, deployment: Deployment | None, datasets: Datasets | None = None
) -> TorchNeed | None:
    """`datasets` say whose model is watched from the next fit on. Without them, the deployment says so."""
    if config.vectors == "transformer" and not onnx_files(_transformer(config, deployment, datasets)):
        return TorchNeed(
            "`vectors: transformer` on a model with no ONNX file that can be used",
            "set `vectors: table`, or fit again on an `embedding` that has onnx/model.onnx",
        )
    model = deployment.model if deployment else None
    if model and (encoder := read_facts(config.bundle_dir / model.folder).get("encoder")) in HEAVY_ENCODERS:
        return TorchNeed(f"the `{encoder}` model in service", "run `driftwarden models rollback`")

    if datasets:
        built_in = not (datasets.limitation or datasets.reference.predicted)
    else:
        built_in = bool(deployment and not deployment.served_by_user)
    retrain = config.retrain
    if retrain.launcher in ("none", "command") or (retrain.launcher == "auto" and not built_in):
        return None
    if retrain.encoder in HEAVY_ENCODERS:  # wherever it is trained, the daemon runs it afterwards
        return TorchNeed(f"`retrain.encoder: {retrain.encoder}`", "set `retrain.launcher: none`")
    if not built_in and (name := own_classifier(retrain, served_by_user=True)) and _may_be_classifier(name):
        return TorchNeed(
            "a classifier in `retrain.pretrained`", "set `retrain.encoder` to `fast` or `hybrid`"
        )
    if retrain.on_kubernetes:
        return None
    return TorchNeed("retraining the built-in model", "set `retrain.launcher: none` to only watch")


def _may_be_classifier(name: str) -> bool:
    """A start must not wait for the network, so a name on the hub is not looked up."""
    return is_classifier(name) if Path(name).is_dir() else name != DEFAULT_EMBEDDING


def _transformer(config: Config, deployment: Deployment | None, datasets: Datasets | None) -> str:
    """The one in the reference's bundle, unless the next start fits another."""
    if deployment is None or (
        datasets
        and deployment.fingerprint
        != reference_fingerprint(datasets.reference.fingerprint, config.embedding, config.vectors)
    ):
        return config.embedding
    saved = config.bundle_dir / deployment.reference.folder / FOLDER
    return str(saved) if saved.is_dir() else config.embedding


def check_torch(config: Config, deployment: Deployment | None, datasets: Datasets | None = None) -> None:
    if not has_torch() and (need := torch_need(config, deployment, datasets)):
        require_torch(*need)
