"""`fit` and `run`: the commands that hold the state's lock."""

import logging
import signal
from typing import Annotated

import typer

from adapters.cli.inspect import print_status
from adapters.cli.options import DEFAULT_CONFIG, ConfigOption
from adapters.cli.terminal import LogFormatter
from adapters.config.loader import load_config
from adapters.daemon.fitting import Stopped, ensure_fitted
from adapters.daemon.serving import Serving
from adapters.daemon.start import run_daemon
from adapters.daemon.vitals import Vitals
from adapters.datasets import Seeds
from adapters.store.writer import open_store


def fit(
    config: ConfigOption = DEFAULT_CONFIG,
    force: Annotated[
        bool, typer.Option("--force", help="Start again from the reference file, even if it is unchanged.")
    ] = False,
) -> None:
    """Build the reference, and the first model. `run` does this itself when needed."""
    settings, vitals = load_config(config), listening_for_signals()
    with open_store(settings) as store:
        try:
            lineup = ensure_fitted(settings, store, Seeds.read(settings), vitals.stop, force=force)
        except Stopped:
            raise typer.Exit(128 + signal.SIGINT) from None
        Serving(settings, store).finish(lineup.model)
    print_status(settings)


def run(
    config: ConfigOption = DEFAULT_CONFIG,
    once: Annotated[
        bool,
        typer.Option("--once", help="Read to the present end of the input, waiting for each job, and exit."),
    ] = False,
) -> None:
    """Watch the source. SIGTERM stops it cleanly, and SIGHUP reloads the config."""
    for handler in logging.getLogger().handlers:
        handler.setFormatter(LogFormatter("%(asctime)s %(levelname)s %(message)s", "%Y-%m-%dT%H:%M:%S%z"))
    vitals = listening_for_signals()
    run_daemon(load_config(config), config, vitals, once=once)


def listening_for_signals() -> Vitals:
    vitals = Vitals()
    for number, flag in (
        (signal.SIGTERM, vitals.stop),
        (signal.SIGINT, vitals.stop),
        (signal.SIGHUP, vitals.reload),
    ):
        signal.signal(number, flag.raise_)
    return vitals
