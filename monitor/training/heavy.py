"""What the BiLSTM and the transformer share: they read tokens, and run on a GPU if there is one."""

from abc import ABC, abstractmethod
from collections.abc import Sequence

import numpy as np
import torch
from torch import Tensor, nn

from monitor.models.classifier import Predictions, softmax
from monitor.records import Record
from monitor.training.network import Network, TrainingSchedule

_PREDICTION_BATCH = 256
_AVERAGING_POWER = 4  # the running average of the weights rests mostly on the last quarter of the steps


class HeavyModel(nn.Module, ABC):
    schedule: TrainingSchedule
    rate: float
    output_rate: float | None = None  # for the last layer, where it has a rate of its own
    group: int  # how many texts of like length are padded together on a CPU
    padding = 0

    def __init__(self, classes: list[str]) -> None:
        super().__init__()
        self.classes = classes
        self.device = torch.device("cuda" if torch.cuda.is_available() else "cpu")

    @abstractmethod
    def tokens(self, texts: list[str]) -> Sequence[Sequence[int] | np.ndarray]:
        """Each text's token ids, of which there is at least one."""

    @abstractmethod
    def forward(self, tokens: Tensor, mask: Tensor) -> tuple[Tensor, Tensor]:
        """Representations and logits, which do not depend on the padding."""

    def read(self, texts: list[str]) -> tuple[Tensor, Tensor]:
        sequences = self.tokens(texts)
        order = np.argsort([len(sequence) for sequence in sequences], kind="stable")
        most, results = self.group if self.device.type == "cpu" else 64, []
        for group in np.array_split(order, -(-len(order) // most)):
            lengths = np.array([len(sequences[row]) for row in group])
            # Padding to a multiple of 16 keeps the shapes few, so that compiled kernels are reused.
            mask = np.arange(-(-lengths.max() // 16) * 16) < lengths[:, None]
            tokens = np.full(mask.shape, self.padding)
            tokens[mask] = np.concatenate([sequences[row] for row in group])
            results.append(self(*(torch.from_numpy(each).to(self.device) for each in (tokens, mask))))
        hidden, logits = (torch.cat(parts).float()[np.argsort(order)] for parts in zip(*results, strict=True))
        return hidden, logits

    @torch.no_grad()
    def probabilities(self, texts: list[str]) -> np.ndarray:
        self.eval()
        logits = [np.zeros((0, len(self.classes)))]
        for start in range(0, len(texts), _PREDICTION_BATCH):
            logits.append(self.read(texts[start : start + _PREDICTION_BATCH])[1].cpu().numpy())
        return softmax(np.concatenate(logits))

    def predict(self, records: Sequence[Record]) -> Predictions:
        return Predictions.likeliest(self.probabilities([record.text for record in records]), self.classes)

    @property
    def output_layer(self) -> nn.Linear:
        layers = (each for each in self.modules() if isinstance(each, nn.Linear))
        return [layer for layer in layers if layer.out_features == len(self.classes)][-1]


class HeavyNetwork(Network):
    def __init__(self, model: HeavyModel, texts: list[str]) -> None:
        self.model, self.schedule, self._texts = model.to(model.device), model.schedule, texts
        self.outputs = list(range(len(model.classes)))  # the model's output for each class of the corpus
        self._parameters = [each for each in model.parameters() if each.requires_grad]
        last = list(model.output_layer.parameters())
        groups = [each for each in self._parameters if all(each is not own for own in last)], last
        self.optimiser = torch.optim.AdamW([{"params": group} for group in groups], model.rate, fused=True)
        self._average, self._steps = [each.detach().clone() for each in self._parameters], 0
        # bfloat16 about halves the time where the hardware has it, and is emulated, slowly, elsewhere.
        self._bfloat16 = (
            torch.cuda.is_bf16_supported(including_emulation=False)
            if model.device.type == "cuda"
            else torch.cpu._is_avx512_bf16_supported()
        )

    def forward(self, rows: np.ndarray, *, training: bool) -> tuple[Tensor, Tensor]:
        hidden, logits = self._read(rows, training=training)
        return hidden, logits[:, self.outputs]

    def _read(self, rows: np.ndarray, *, training: bool) -> tuple[Tensor, Tensor]:
        self.model.train(training)
        with torch.autocast(self.model.device.type, torch.bfloat16, enabled=self._bfloat16):
            return self.model.read([self._texts[row] for row in rows])

    def optimiser_step(self, loss: Tensor) -> None:
        self.optimiser.zero_grad()
        torch.autograd.backward(loss)
        nn.utils.clip_grad_norm_(self._parameters, 1.0)
        self.optimiser.step()
        for average, latest in zip(self._average, self._parameters, strict=True):
            average.lerp_(latest.detach(), _AVERAGING_POWER / (self._steps + _AVERAGING_POWER))
        self._steps += 1

    def load_average_weights(self) -> None:
        """Load the running average of the weights, since the latest are biased to the last batches."""
        for average, latest in zip(self._average, self._parameters, strict=True):
            latest.detach().copy_(average)

    @torch.no_grad()
    def shift_logits(self, offsets: np.ndarray) -> bool:
        """Add an offset to each class's logit, in the weights. False if the last layer has no bias."""
        bias: Tensor | None = self.model.output_layer.bias
        if bias is not None:
            bias[self.outputs] += torch.from_numpy(offsets - offsets.mean()).to(bias)
        return bias is not None

    def set_rate(self, share: float) -> None:
        rest, last = self.optimiser.param_groups
        rest["lr"], last["lr"] = share * self.model.rate, share * (self.model.output_rate or self.model.rate)


def use_threads(count: int | None) -> None:
    torch.set_num_threads(count or torch.get_num_threads())
