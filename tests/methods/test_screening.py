"""Sources that contradict each other, as `train` screens them."""

import random
import re

import pytest
from msgspec.structs import replace

from adapters.demo.reviews import LABELS, reviews
from monitor.errors import InputError
from monitor.models.archive import REFERENCE
from monitor.records import Record
from monitor.training.pipelines import calibrate_model, corpus_of

TARGET = reviews("cameras", 100, seed=1)


def flipped(records):
    return [replace(record, label=LABELS[1 - LABELS.index(record.label)]) for record in records]


def in_another_language(records, ending):
    return [replace(each, text=re.sub(r"\w+", rf"\g<0>{ending}", each.text)) for each in records]


def sources(pattern):
    """Named a, b and so on: `+` is clean, `-` is flipped, and a letter is a clean one in that language."""
    made = {}
    for number, kind in enumerate(pattern):
        records = reviews("phones", 100, seed=number)
        if kind != "+":
            records = flipped(records) if kind == "-" else in_another_language(records, kind)
        made[chr(ord("a") + number)] = records
    return made


@pytest.mark.parametrize(
    ("pattern", "sides"),
    [
        ("+-", "`a` contradict those of `b`"),
        ("-++-", "`a`, `d` contradict those of `b`, `c`"),
        ("x+y-z", "`b` contradict those of `d`"),  # the other languages cannot break the tie
    ],
)
def test_two_equal_sides_are_refused_without_labels(pattern, sides):
    with pytest.raises(InputError, match=f"{sides}, .* --validation"):
        corpus_of(sources(pattern), TARGET, [])


@pytest.mark.parametrize(
    ("pattern", "excluded"), [("-++", "a"), ("---++++", "abc"), ("xy", ""), ("+xyz", ""), ("+", "")]
)
def test_only_a_smaller_side_is_left_out(pattern, excluded):
    assert corpus_of(sources(pattern), TARGET, [])[1] == list(excluded)


@pytest.mark.parametrize("count", [100, 8])  # 8 are too few to screen a source by themselves
def test_labels_of_the_target_break_a_tie(count):
    assert corpus_of(sources("+-"), TARGET, TARGET[:count])[1] == ["b"]
    assert corpus_of(sources("+-"), TARGET, flipped(TARGET[:count]))[1] == ["a"]


def test_a_rare_class_that_means_something_else_in_each_source_is_no_swap():
    rng = random.Random(0)

    def source(wanted):
        subjects = rng.choices(range(10), k=400)
        return [
            Record(f"s{each} w{rng.randrange(50)}", label="kept" if each == wanted else "dropped")
            for each in subjects
        ]

    first, second = source(0), source(1)
    assert corpus_of({"a": first, "b": second}, first, [])[1] == []


def intents(seed, swap=""):
    """Five classes, named a to e. A fifth of the documents read like another class."""
    rng, other = random.Random(seed), dict(zip(swap, swap[::-1], strict=True))
    records = []
    for label in rng.choices("abcde", [1, 2, 3, 4, 5], k=300):
        subject = label if rng.random() < 0.8 else rng.choice("abcde")
        text = " ".join(f"{subject}{rng.randrange(8)}" for _ in range(3)) + f" w{rng.randrange(1000)}"
        records.append(Record(text, label=other.get(label, label)))
    return records


def test_one_swapped_pair_of_five_classes_is_a_contradiction():
    four = {"p": intents(0, "bc"), "q": intents(1), "r": intents(2, "bc"), "s": intents(3)}
    target = intents(4)
    for labelled in ([], [each for each in target if each.label in "ade"]):  # those cannot tell
        with pytest.raises(InputError, match=r"`p`, `r` contradict those of `q`, `s`, .* `b` and `c` were"):
            corpus_of(four, target, labelled)
    for count in (300, 15):
        assert corpus_of(four, target, target[:count])[1] == ["p", "r"]
    assert corpus_of(four | {"r": intents(2)}, target, [])[1] == ["p"]
    assert corpus_of(four | {"p": intents(0), "r": intents(2)}, target, [])[1] == []
    assert calibrate_model({REFERENCE: target, **four}).excluded == ["p", "r"]


def test_sources_may_each_have_another_pair_swapped():
    three = {"p": intents(0, "ab"), "q": intents(1, "cd"), "r": intents(2)}
    assert corpus_of(three, intents(4), [])[1] == ["p", "q"]
