"""Fetching a transformer's embedding table, from the Hugging Face Hub or a folder, without torch."""

import hashlib
import json
import logging
from pathlib import Path
from typing import Literal

from safetensors import SafetensorError, safe_open

from monitor.errors import InputError
from monitor.text.vectors import EmbeddingTable

# Where the distances' vectors come from: a model's word vectors, the whole model, or each record.
Vectors = Literal["table", "transformer", "records"]

FILES = ("tokenizer.json", "model.safetensors")
_TENSOR = "embeddings.word_embeddings.weight"


def load_table(name: str) -> EmbeddingTable:
    tokenizer_path, weights_path = _locate(name)
    try:
        tokenizer = tokenizer_path.read_text("utf-8")
        unknown, blank = _special_pieces(tokenizer)
        with safe_open(weights_path, "numpy") as weights:
            key = next((key for key in weights.keys() if key.endswith(_TENSOR)), None)  # noqa: SIM118
            if key is None:
                raise InputError(f"`embedding` {name} has no tensor {_TENSOR}; use a BERT-style encoder")
            pieces = weights.get_tensor(key)
        table = EmbeddingTable.reduced(tokenizer, unknown, pieces)  # with the file unmapped, to spare memory
        table.pieces[blank] = 0  # or it would be half of nearly every Chinese character's vector
        return table
    except (OSError, ValueError, KeyError, TypeError, SafetensorError) as error:
        raise InputError(f"`embedding` {name} cannot be read: {error}") from None


def _special_pieces(tokenizer: str) -> tuple[int | None, list[int]]:
    """The unknown piece, and the one with which a Unigram model marks a word's start."""
    model = json.loads(tokenizer)["model"]
    if "unk_id" in model:
        return model["unk_id"], [number for number, (piece, _) in enumerate(model["vocab"]) if piece == "▁"]
    return model["vocab"].get(model.get("unk_token")), []


def embedding_fingerprint(name: str) -> str:
    """A folder is known by its contents, wherever it is. A hub model is known by name, with no request."""
    if not Path(name).is_dir():
        return name
    digest = hashlib.sha256()
    for path in _locate(name):
        with path.open("rb") as file:
            digest.update(hashlib.file_digest(file, "sha256").digest())
    return digest.hexdigest()


def _locate(name: str) -> list[Path]:
    if Path(name).is_dir():
        paths = [Path(name, file) for file in FILES]
        if missing := [path.name for path in paths if not path.is_file()]:
            raise InputError(f"`embedding` folder {name} lacks {' and '.join(missing)}")
        return paths

    from huggingface_hub import hf_hub_download

    logging.getLogger("huggingface_hub").setLevel(logging.ERROR)  # each retry would be a message of its own
    try:
        return [Path(hf_hub_download(name, file)) for file in FILES]
    except Exception as error:  # the client raises its own errors, its HTTP library's and the system's
        cause = str(error).strip().partition("\n")[0].rstrip(".")
        raise InputError(
            f"`embedding` {name} is not a folder, and could not be downloaded from huggingface.co ({cause}). "
            f"Without a network, set `embedding` to a folder that holds {' and '.join(FILES)}"
        ) from None
