"""What a card says of a model that went on from the user's own classifier. It gives no class's name."""

from collections.abc import Iterator

from adapters.artifacts.gate_report import Facts

OWN_CLASSIFIER = "own_classifier"  # its key in training.json


def classifier_lines(facts: Facts) -> Iterator[tuple[str, str]]:
    if not (own := facts.get(OWN_CLASSIFIER)):
        return
    start = "the promoted model" if own["from_model_in_service"] else "the classifier in `pretrained`"
    added = f", and adds {len(own['added'])} after them" if own["added"] else ""
    yield "", f"It went on from {start}. It keeps that one's {len(own['outputs'])} classes{added}"
    if own["without_labels"]:
        yield (
            "",
            f"No label names {len(own['without_labels'])} of them, so no test shows how it does on those",
        )
    if own["agreement"]:
        yield "", agreement_sentence(own["agreement"], "in service")


def agreement_sentence(agreement: Facts, which: str) -> str:
    verdict = "so it is taken to be" if agreement["is_enough"] else "so it is not"
    found = "That model gives the recorded answer for {same} of {documents} documents".format_map(agreement)
    return f"{found}, {verdict} the one {which}"
