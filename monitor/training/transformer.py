"""Any Hugging Face encoder, with the head that `transformers` itself gives it."""

import copy
from collections.abc import Callable
from typing import Any

import numpy as np
import torch
from torch import Tensor

from monitor.training.heavy import HeavyModel
from monitor.training.network import TrainingSchedule

MAX_TOKENS = 384  # in training, and for good where the head is new
MAX_SERVED_TOKENS = 512  # so that a user's own classifier reads here what it reads in their server
_CHARACTERS_PER_TOKEN = 16  # more than any text needs; the tokenizer is spared what would be cut anyway
# Random cropping in training: how often, and the least share of a text that is kept. Chosen on FDU-MTL's dvd,
# electronics and MR training files, not on the `transformer` benchmark's test files.
CROP_PROBABILITY, MIN_CROP_SHARE = 0.7, 0.3
LEAST_TOKENS = 20
# At the encoder's rate, a new output cannot catch up with trained ones in a short job. Chosen on banking77.
NEW_OUTPUT_RATE = 1e-3


def cropped(tokens: list[int], rng: np.random.Generator) -> list[int]:
    """Data augmentation: a random span between the two special tokens, so no one phrase decides the class."""
    inner = len(tokens) - 2
    if inner <= LEAST_TOKENS or rng.random() >= CROP_PROBABILITY:
        return tokens
    length = max(int(inner * rng.uniform(MIN_CROP_SHARE, 1)), LEAST_TOKENS)
    start = 1 + rng.integers(inner - length + 1)
    return [tokens[0], *tokens[start : start + length], tokens[-1]]


class TransformerClassifier(HeavyModel):
    schedule = TrainingSchedule(
        16, 4, 12, epochs=2, min_pulls=20, max_pulls=150, validation_documents=100, warm_up=0.06
    )
    group = 5

    def __init__(self, model: Any, tokenizer: Any, classes: list[str], seed: int = 0) -> None:
        """A model for sequence classification, its tokenizer, and the class of each of its outputs."""
        super().__init__(classes)
        self.model, self.tokenizer, self.padding = model.to(self.device), tokenizer, tokenizer.pad_token_id
        self._rng = np.random.default_rng(seed)
        positions = getattr(model.config, "max_position_embeddings", 0)
        self._most_tokens = min(tokenizer.model_max_length, MAX_SERVED_TOKENS)
        if 0 < positions < self._most_tokens:
            self._most_tokens = positions
        self.rate = 1e-4 * (384 / max(model.config.hidden_size, 384)) ** 2  # wider models need lower rates

    @classmethod
    def with_new_head(
        cls, load: Callable[[], tuple[Any, Any]], classes: list[str], seed: int
    ) -> "TransformerClassifier":
        torch.manual_seed(seed)  # loading initialises the head at random
        model, tokenizer = load()
        tokenizer.model_max_length = min(tokenizer.model_max_length, MAX_TOKENS)  # it is saved with the model
        return cls(model, tokenizer, classes)

    def maker(self, classes: list[str], seed: int) -> Callable[[], "TransformerClassifier"]:
        """A factory of copies to train, which all start alike, so that trials of β are comparable.

        Those of `classes` that it lacks get new outputs, after the others.
        """
        new = [name for name in classes if name not in self.classes]

        def make() -> TransformerClassifier:
            torch.manual_seed(seed)
            made = TransformerClassifier(copy.deepcopy(self.model), self.tokenizer, self.classes, seed)
            made._prepare_to_train()
            if new:
                made._add_outputs(new)
            return made

        return make

    def _add_outputs(self, classes: list[str]) -> None:
        """Each starts as the mean of the others, so it is never the likeliest until it has been trained."""
        layer, config = self.output_layer, self.model.config
        for name, old in list(layer.named_parameters()):
            added = old.mean(0, keepdim=True).expand(len(classes), *old.shape[1:])
            setattr(layer, name, torch.nn.Parameter(torch.cat([old, added]).detach()))
        names = [*(config.id2label[index] for index in range(len(self.classes))), *classes]
        config.id2label = dict(enumerate(names))
        config.label2id = {name: index for index, name in enumerate(names)}
        self.output_rate = NEW_OUTPUT_RATE
        self.classes, layer.out_features = [*self.classes, *classes], len(names)

    def _prepare_to_train(self) -> None:
        model = self.model
        # Freeze the embeddings, or training would move the sources' words away from the target's.
        model.get_input_embeddings().requires_grad_(False)
        if not torch.cuda.is_available():
            model.set_attn_implementation("eager")  # a third quicker on a CPU, in bfloat16
        for module in model.modules():
            if isinstance(module, torch.nn.Dropout):
                module.p = 0  # two epochs do not overfit, and dropout takes half the time on a CPU

    def tokens(self, texts: list[str]) -> list[list[int]]:
        most = min(self._most_tokens, MAX_TOKENS) if self.training else self._most_tokens
        starts = [text[: _CHARACTERS_PER_TOKEN * most] for text in texts]
        encoded = self.tokenizer(starts, truncation=True, max_length=most)["input_ids"]
        whole = [own or [self.padding] for own in encoded]
        return [cropped(own, self._rng) for own in whole] if self.training else whole

    def forward(self, tokens: Tensor, mask: Tensor) -> tuple[Tensor, Tensor]:
        output = self.model(input_ids=tokens, attention_mask=mask.long(), output_hidden_states=True)
        hidden = (output.hidden_states[-1] * mask[:, :, None]).sum(1) / mask.sum(1, keepdim=True)
        return hidden, output.logits
