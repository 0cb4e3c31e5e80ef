"""Which class each output of a user's classifier stands for, and whether it is the model that they serve."""

import re
from collections import Counter
from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass
from itertools import chain, islice, zip_longest

from monitor.records import Record

CHECKED_DOCUMENTS, LEAST_CHECKED = 200, 30
# Below 1, since a server may run the model in fewer bits, or cut long texts elsewhere.
LEAST_AGREEMENT = 0.95


@dataclass(frozen=True)
class Agreement:
    """Between a model's answers and those on the records."""

    documents: int
    same: int

    @property
    def is_enough(self) -> bool:
        return self.same >= LEAST_AGREEMENT * self.documents


def sample_to_check(records: Sequence[Record]) -> list[Record]:
    """The latest of the latest `model`'s answers, from each class in turn, or none if they are too few.

    In a plain sample of unbalanced traffic, any model that gives the commonest class would agree.
    """
    answered = [record for record in records if record.prediction is not None]
    by_class: dict[str | None, dict[str, Record]] = {}
    for record in reversed(answered):
        if record.model == answered[-1].model:
            by_class.setdefault(record.prediction, {}).setdefault(record.text, record)
    in_turn = chain.from_iterable(zip_longest(*(own.values() for own in by_class.values())))
    sample = list(islice(filter(None, in_turn), CHECKED_DOCUMENTS))
    return sample if len(sample) >= LEAST_CHECKED else []


def agreement(answers: Sequence[str | None], sample: Sequence[Record]) -> Agreement:
    return Agreement(
        len(sample), sum(answer == record.prediction for answer, record in zip(answers, sample, strict=True))
    )


def by_name(
    names: Sequence[str], classes: Collection[str], plainly: Callable[[str], str]
) -> list[str | None]:
    """Each output's class, where that has its name in some spelling.

    >>> by_name(["SPAM", "ham", "other"], {"ham", "spam"}, str.casefold)
    ['spam', 'ham', None]
    """
    spellings = Counter(map(plainly, classes))
    spelled = {plainly(name): name for name in classes if spellings[plainly(name)] == 1}
    exact = [name if name in classes else None for name in names]
    return completed(exact, [spelled.get(plainly(name)) for name in names])


def by_answers(outputs: Sequence[int], given: Sequence[str | None], count: int) -> list[str | None]:
    """For each of `count` outputs, the class that was most often given where the model chose it.

    >>> by_answers([0, 0, 0, 2], ["a", "a", "b", "c"], 3)
    ['a', None, 'c']
    """
    commonest_last = reversed(Counter(zip(outputs, given, strict=True)).most_common())
    return list(map(dict(pair for pair, _ in commonest_last).get, range(count)))


def completed(classes: Sequence[str | None], others: Sequence[str | None]) -> list[str | None]:
    """Outputs without a class take the one at their place in `others`, unless another output has it.

    >>> completed(["b", None, None, None], ["a", "b", "c"])
    ['b', None, 'c', None]
    """
    result = list(classes)
    for place, name in enumerate(others[: len(result)]):
        if result[place] is None and name not in result:
            result[place] = name
    return result


def is_unnamed(name: str) -> bool:
    """Whether it is what `transformers` calls an output that was given no name."""
    return re.fullmatch(r"LABEL_\d+", name) is not None
