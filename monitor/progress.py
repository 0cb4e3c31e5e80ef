"""How a long task says where it is."""

from collections.abc import Callable

Report = Callable[[str, float], None]  # the stage that starts now, and the share of the work that is done


def silently(stage: str, done: float) -> None:
    pass


def within(report: Report, start: float, end: float) -> Report:
    """For a part of the work that fills that span of the whole."""
    return lambda stage, done: report(stage, start + (end - start) * done)
