from monitor.text.words import split_words


def summary_of(reference, texts):
    return reference.summarise(split_words(texts), [slice(0, len(texts))])[0]


def harm_of(calibration, terms, predictions):
    return calibration.assess(calibration.summarise(terms, predictions, [slice(0, None)])[0])
