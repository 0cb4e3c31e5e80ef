"""What heavy encoders start from: a Hugging Face model, or word vectors."""

from collections.abc import Callable
from contextlib import AbstractContextManager
from importlib.util import find_spec
from pathlib import Path
from typing import Any

import numpy as np

from adapters.artifacts.embedding_table import load_table
from adapters.artifacts.hub import hub_errors, missing_extra
from monitor.errors import InputError


def require_transformers() -> None:
    if not find_spec("transformers"):
        raise missing_extra("the `transformer` encoder")


def transformer_errors(name: str) -> AbstractContextManager[None]:
    return hub_errors(f"{name} cannot be loaded as a transformer")


def load_transformer(name: str, classes: list[str] | None = None) -> tuple[Any, Any]:
    """The model and its tokenizer. With `classes`, it gets a new head for them."""
    require_transformers()
    import transformers

    transformers.logging.set_verbosity_error()  # type: ignore[no-untyped-call]
    transformers.logging.disable_progress_bar()  # type: ignore[no-untyped-call]
    head: dict[str, Any] = {}
    if classes:
        head = {
            "id2label": dict(enumerate(classes)),
            "label2id": {label: index for index, label in enumerate(classes)},
            "problem_type": "single_label_classification",
            "ignore_mismatched_sizes": True,
        }
    with transformer_errors(name):
        model, loading = transformers.AutoModelForSequenceClassification.from_pretrained(
            name,
            dtype="float32",
            use_safetensors=True,
            trust_remote_code=False,
            output_loading_info=True,
            **head,
        )
        tokenizer = transformers.AutoTokenizer.from_pretrained(name, trust_remote_code=False)
    # `transformers` fills in what is missing: weights at random, and a tokenizer that knows no word.
    if not classes and (missing := sorted(loading["missing_keys"])):
        raise InputError(f"{name} lacks some of a classifier's weights, such as {missing[0]}")
    if len(tokenizer) <= len(tokenizer.all_special_ids) + 1:
        raise InputError(f"{name} has no tokenizer; save it there with `tokenizer.save_pretrained`")
    if tokenizer.pad_token_id is None:
        raise InputError(f"{name} has no padding token; name an encoder, such as one of BERT's family")
    return model, tokenizer


def word_vectors(name: str) -> Callable[[list[str]], np.ndarray]:
    """A lookup of word vectors, from a GloVe file or a transformer's embedding table."""
    path = Path(name)
    if not path.exists() and (path.suffix in (".txt", ".vec", ".zip") or name.startswith((".", "/"))):
        raise InputError(f"{name}: no such file or folder of word vectors")
    return (lambda words: read_glove(path, words)) if path.is_file() else load_table(name).word_vectors


def read_glove(path: Path, words: list[str]) -> np.ndarray:
    """A line holds a word and its numbers. Words that the file lacks get small random vectors."""
    wanted, size = set(words), 0
    found: dict[str, np.ndarray] = {}
    try:
        with path.open(encoding="utf-8-sig") as lines:
            for number, line in enumerate(lines, start=1):
                word, _, numbers = line.rstrip().partition(" ")
                # word2vec's text format starts with a line of two counts.
                if not word or (number == 1 and word.isdigit() and numbers.isdigit()):
                    continue
                size = size or len(numbers.split())
                # The commonest spelling comes first. A few of GloVe's words hold spaces, and are skipped.
                if (word := word.casefold()) in wanted and len(cells := numbers.split()) <= size:
                    vector = np.array(cells, np.float32)
                    if len(vector) < max(size, 1) or not np.isfinite(vector).all():
                        raise ValueError
                    found[word] = vector
                    wanted.remove(word)
    except OSError as error:
        raise InputError(f"{path} cannot be read: {error.strerror}") from None
    except UnicodeDecodeError:
        raise InputError(f"{path} is not UTF-8 text; GloVe's download must be unpacked first") from None
    except ValueError:
        raise InputError(f"{path}, line {number}: a GloVe file has a word and then {size} numbers") from None
    if not found:
        raise InputError(f"{path} has none of the documents' words; is it a GloVe file in their language?")
    vectors = np.random.default_rng(0).normal(0, np.std(list(found.values())) / 4, (len(words), size))
    return np.array([found.get(word, spare) for word, spare in zip(words, vectors, strict=True)], np.float32)
