"""Figures, drawn without a display."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any, BinaryIO

import numpy as np
from matplotlib import rc_context
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator, PercentFormatter

from monitor.replay.comparison import OPTIMUM, OURS, Comparison
from monitor.training.account import Account

NAMED_ARMS = 10

_STYLES: dict[str, dict[str, Any]] = {
    "never": {"linewidth": 6, "alpha": 0.25},  # wide, since others often lie on it
    OURS: {"color": "black", "linewidth": 2.2, "zorder": 3},
    OPTIMUM: {"color": "grey", "linestyle": "--"},
}


def plot_replay(comparisons: Sequence[Comparison], size: int, file: BinaryIO, format: str) -> None:
    """A row for each cost: accuracy by window, and the cost so far beyond the hindsight optimum's."""
    figure = Figure((11, 0.6 + 2.4 * len(comparisons)), layout="constrained")
    for (left, right), comparison in zip(
        figure.subplots(len(comparisons), 2, squeeze=False), comparisons, strict=True
    ):
        spent = {
            policy: course.running_cost(comparison.costs) for policy, course in comparison.courses.items()
        }
        for policy, course in comparison.courses.items():
            windows, style = np.arange(1, len(course.errors) + 1), {"linewidth": 1} | _STYLES.get(policy, {})
            left.plot(windows, 1 - course.errors / size, label=policy, **style)
            right.plot(windows, spent[policy] - spent[OPTIMUM], **style)
        for window in comparison.courses[OURS].retrains:
            left.axvline(window + 0.5, color="black", alpha=0.15)
        left.set_title(
            f"retrain_cost {comparison.costs.retrain_cost:,g}: accuracy, and {OURS}'s retrains", fontsize=10
        )
        right.set_title("cost so far, above hindsight", fontsize=10)
        left.yaxis.set_major_formatter(PercentFormatter(1))
        # `always` would flatten the rest at a high cost.
        others = np.array([own - spent[OPTIMUM] for policy, own in spent.items() if policy != "always"])
        right.set_ylim(1.1 * others.min() - 1, 1.3 * others.max() + 1)
        for axes in (left, right):
            axes.xaxis.set_major_locator(MaxNLocator(integer=True))
    figure.supxlabel("window", fontsize=10)
    figure.legend(
        *figure.axes[0].get_legend_handles_labels(), loc="outside upper center", ncols=7, frameon=False
    )
    figure.savefig(file, format=format, dpi=110)


@rc_context({"svg.fonttype": "none", "text.parse_math": False})  # names stay text, in any script
def plot_arms(account: Account, path: Path) -> None:
    """The DistanceNet paper's Figure 4. The most pulled sources are named."""
    figure = Figure((8, 3.6), layout="constrained")
    axes = figure.subplots()
    ranked = sorted(account.pulls, key=account.pulls.__getitem__, reverse=True)
    for name in ranked[NAMED_ARMS:]:
        axes.plot(account.values[name], color="lightgrey", linewidth=0.6)
    named = ranked[:NAMED_ARMS]
    labels = [f"{''.join(filter(str.isprintable, name))[:32]} ({account.pulls[name]})" for name in named]
    lines = [axes.plot(account.values[name], linewidth=1.2)[0] for name in named]
    figure.legend(lines, labels, title="source (pulls)", loc="outside right upper", frameon=False)
    axes.set(xlabel="pull", ylabel="value to the bandit")
    figure.savefig(path, format="svg")
