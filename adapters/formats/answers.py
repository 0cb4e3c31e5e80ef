"""Converts classes and probabilities, under the settings `classes` and `confidence_scale`."""

from collections import Counter
from collections.abc import Sequence
from functools import lru_cache
from itertools import compress
from typing import Any

from adapters.formats import values
from adapters.formats.layout import Parts

_ROUNDING = 0.01  # a softmax in 16 bits, or one that was rounded for the log, can pass 0 or 1 by nearly this
_CLASS_KEYS = ("label", "class", "name", "category")
_SHARE_KEYS = ("score", "probability", "prob", "confidence")

LIST_WITHOUT_CLASSES = "is a list without class names; set `classes` to them, in its order"


class NeedsSetting(ValueError):
    """The value would be right under the setting that the message names."""


class AnswerConverter:
    """Each method gives None for a missing value and raises ValueError for a wrong one."""

    def __init__(self, classes: Sequence[str] | None, scale: int) -> None:
        self._classes = [values.class_name(name) or name for name in classes or ()]
        self._scale = scale
        self._aliases = _aliases(self._classes)
        self._cached_name = lru_cache(maxsize=4096, typed=True)(self._name)
        self._last_listed: tuple[list[str], list[str]] = [], []  # keys, and their names

    def class_name(self, value: Any) -> str | None:
        """A label or a prediction.

        >>> names = AnswerConverter(["ham", "spam"], 1).class_name
        >>> [names(value) for value in (1, "LABEL_0", ["spam"], "['ham']", "Spam.", 2)]
        ['spam', 'ham', 'spam', 'ham', 'spam', '2']
        """
        if type(value) is str and len(value) < 100:
            return self._cached_name(value)
        return self._name(value)

    def probability(self, value: Any) -> float | None:
        """A confidence, or one class's probability.

        >>> [AnswerConverter(None, 100).probability(value) for value in (50, "50%", 100.001, "NaN")]
        [0.5, 0.5, 1.0, None]
        """
        if type(value) is float and 0.0 <= value <= 1.0 and self._scale == 1:
            return value
        value = values.only_item(value)
        if value is None or (number := values.number(value)) is None or number != number:
            return None
        if not (isinstance(value, str) and "%" in value):
            number /= self._scale
        if not -_ROUNDING <= number <= 1 + _ROUNDING:
            if self._scale == 1 and 1 < number <= 100:
                raise NeedsSetting("is over 1; if it runs from 0 to 100, set `confidence_scale` to 100")
            raise ValueError(f"is not a number from 0 to {self._scale}")
        return min(max(number, 0.0), 1.0)

    def binary_probabilities(self, value: Any) -> dict[str, float] | None:
        """Also from one number, which is the probability of the second of two classes.

        >>> AnswerConverter(["ham", "spam"], 1).binary_probabilities("0.25")
        {'ham': 0.75, 'spam': 0.25}
        """
        if isinstance(value, list | dict) or (isinstance(value, str) and value.startswith(("[", "{", "("))):
            return self.probabilities(value)
        if (share := self.probability(value)) is None:
            return None
        return dict(zip(self._classes, (1 - share, share), strict=True))

    def probabilities(self, value: Any) -> dict[str, float] | None:
        """From a mapping, a list in the order of `classes`, or pairs of a label and a score."""
        if (given := values.container(value)) is None:
            return None
        if isinstance(given, Parts) and not given.complete:
            raise ValueError("is missing for some class")
        keys, shares = self._columns(given)
        if self._scale == 1 and _are_plain(shares):  # the usual record, which may have hundreds of classes
            return dict(zip(self._names(keys), shares, strict=True))
        try:
            checked = [None if share is None else self.probability(share) for share in shares]
        except ValueError as error:
            raise type(error)(f"holds a value that {error}") from None
        stated = [share is not None for share in checked]
        names = self._names(list(compress(keys, stated)))
        result = dict(zip(names, (share for share in checked if share is not None), strict=True))
        if not all(stated) and 1 - sum(result.values()) > max(result.values(), default=0):
            return None  # a class without a value may be the likeliest
        return result or None

    def _names(self, keys: list[Any]) -> list[str]:
        """Records mostly list the same classes in the same order, so the last list is remembered."""
        known, names = self._last_listed
        if keys != known:
            names = [self.class_name(key) or str(key) for key in keys]
            if set(map(type, keys)) == {str}:  # other keys may be equal and yet differ, like 1 and True
                self._last_listed = keys, names
        return names

    def _name(self, value: Any) -> str | None:
        value = values.only_item(value)
        name = None if value is None else values.class_name(value)
        if name is None or not self._aliases:
            return name
        return self._aliases.get(name) or self._aliases.get(values.plainly_spelled(name), name)

    def _columns(self, given: Any) -> tuple[list[Any], list[Any]]:
        """The classes, and their probabilities."""
        if isinstance(given, list) and len(given) == 1 and _is_whole_answer(given[0]):
            given = given[0]  # as a model answers a batch of one
        if isinstance(given, dict):
            if isinstance(given.get("labels"), list) and isinstance(given.get("scores"), list):
                if len(given["labels"]) != len(given["scores"]):
                    raise ValueError("has not one score for each label")
                return given["labels"], given["scores"]
            if not ("label" in given and "score" in given):
                return list(given), list(given.values())
            given = [given]
        if not isinstance(given, list):
            raise ValueError("does not give each class's probability")
        if not given or isinstance(given[0], dict | list | tuple):
            pairs = list(map(_pair, given))
            return [key for key, _ in pairs], [share for _, share in pairs]
        if not self._classes:
            raise NeedsSetting(LIST_WITHOUT_CLASSES)
        if len(given) != len(self._classes):
            raise ValueError(f"has {len(given)} numbers, but `classes` names {len(self._classes)}")
        return self._classes, given


def _aliases(classes: Sequence[str]) -> dict[str, str]:
    """Other spellings of each class. Where a class is itself a number, a number is a name and no index."""
    spellings = Counter(map(values.plainly_spelled, classes))
    aliases = {f"label_{index}": name for index, name in enumerate(classes)}
    if not any(name.removeprefix("-").isdecimal() for name in classes):
        aliases |= {str(index): name for index, name in enumerate(classes)}
    aliases |= {key: name for name in classes if spellings[key := values.plainly_spelled(name)] == 1}
    return aliases | {name: name for name in classes}


def _are_plain(shares: list[Any]) -> bool:
    """Whether all are floats from 0 to 1. Only their sum shows a NaN."""
    return set(map(type, shares)) == {float} and min(shares) >= 0 and max(shares) <= 1 and sum(shares) >= 0


def _is_whole_answer(item: Any) -> bool:
    return isinstance(item, list) and not (item and isinstance(item[0], str))


def _pair(item: Any) -> tuple[Any, Any]:
    if isinstance(item, list | tuple) and len(item) == 2 and isinstance(item[0], str | int):
        return item[0], item[1]
    if isinstance(item, dict):
        name, share = _keys_of_pair(tuple(item))
        if name and share:
            return item[name], item[share]
    raise ValueError("is a list of something other than numbers, or pairs of a label and a score")


@lru_cache(maxsize=16)
def _keys_of_pair(keys: tuple[Any, ...]) -> list[str | None]:
    return [next((key for key in known if key in keys), None) for known in (_CLASS_KEYS, _SHARE_KEYS)]
