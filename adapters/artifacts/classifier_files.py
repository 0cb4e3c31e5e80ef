"""The files of a user's own Hugging Face classifier, which a retrained copy changes as little as it can."""

import json
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from adapters.artifacts.hub import hub_errors
from adapters.artifacts.pretrained import load_transformer, transformer_errors
from monitor.errors import InputError

CONFIG = "config.json"
_TOKENIZER_FILES = (
    "tokenizer.json",
    "tokenizer_config.json",
    "special_tokens_map.json",
    "added_tokens.json",
)


def is_classifier(name: str) -> bool:
    """Whether that folder or hub model has a classification head. This does not import torch."""
    with hub_errors(f"{name} is not a model's folder, and could not be downloaded from huggingface.co"):
        path = _file(name, CONFIG)
    if path is None and Path(name, "adapter_config.json").exists():
        raise InputError(f"{name} holds only an adapter; save the whole model, after `merge_and_unload`")
    if path is None:
        return False
    with transformer_errors(name):
        config = json.loads(path.read_bytes())
        if not any(each.endswith("ForSequenceClassification") for each in config.get("architectures") or ()):
            return False
    if len(config.get("id2label") or ()) == 1 or config.get("problem_type") == "regression":
        kind = "gives a score, not a probability for each class"
    elif config.get("problem_type") == "multi_label_classification":
        kind = "is multi-label"
    else:
        return True
    raise InputError(
        f"the head of {name} {kind}, and only a head that picks one of several classes can be retrained. "
        "Train it with `retrain.command`, or name the encoder that it was made from to get a new head"
    )


@dataclass(frozen=True, eq=False)
class ClassifierFiles:
    model: Any
    tokenizer: Any
    originals: dict[str, bytes]  # the config and the tokenizer's files

    @classmethod
    def load(cls, name: str) -> "ClassifierFiles":
        """This imports torch."""
        model, tokenizer = load_transformer(name)
        with transformer_errors(name):
            files = {CONFIG, *_TOKENIZER_FILES, *tokenizer.vocab_files_names.values()}
            originals = {file: path.read_bytes() for file in files if (path := _file(name, file))}
        return cls(model, tokenizer, originals)

    @property
    def names(self) -> list[str]:
        """Those of the head's outputs, in order."""
        return [str(self.model.config.id2label[index]) for index in range(self.model.config.num_labels)]

    def save_retrained(self, model: Any, folder: Path) -> None:
        """Only the weights are written anew, since the server may have an older `transformers` than ours."""
        model.save_pretrained(folder)
        config = json.loads(self.originals[CONFIG])
        if model.config.num_labels > len(self.names):
            config |= {"id2label": model.config.id2label, "label2id": model.config.label2id}
            config |= {key: model.config.num_labels for key in ("num_labels", "_num_labels") if key in config}
        for file, content in self.originals.items():
            (folder / file).write_bytes(content)
        (folder / CONFIG).write_text(json.dumps(config, indent=2) + "\n")


def _file(name: str, file: str) -> Path | None:
    if Path(name).is_dir():
        return path if (path := Path(name, file)).is_file() else None
    from huggingface_hub import hf_hub_download
    from huggingface_hub.errors import EntryNotFoundError

    try:
        return Path(hf_hub_download(name, file))
    except EntryNotFoundError:  # also where there is no network, and the cache lacks the file
        if file == CONFIG:
            raise
        return None
