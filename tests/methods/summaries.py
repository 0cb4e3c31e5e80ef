from monitor.drift.fitting import Selection, fit_reference
from monitor.records import Record
from monitor.text.words import split_words


def as_records(documents):
    return [Record(each) if isinstance(each, str) else each for each in documents]


def timed(texts):
    return [Record(text, time=1.7e9 + number) for number, text in enumerate(texts)]


def reference_of(documents, table):
    """Like the next, it takes records or plain texts."""
    return fit_reference(Selection.of(as_records(documents)), table)


def summary_of(reference, documents):
    records = as_records(documents)
    words = split_words([record.text for record in records])
    return reference.summarise(records, words, [slice(0, len(records))])[0]


def harm_of(calibration, terms, predictions):
    return calibration.assess(calibration.summarise(terms, predictions, [slice(0, None)])[0])
