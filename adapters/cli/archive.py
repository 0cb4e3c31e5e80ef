"""`archive`: the labelled domains that retraining chooses among."""

from collections.abc import Iterator
from typing import Any

import typer

from adapters.cli.options import DEFAULT_CONFIG, ConfigOption, JsonOption
from adapters.cli.output import print_json_lines, print_table
from adapters.config.loader import load_config
from adapters.config.schema import Config
from adapters.datasets import labelled, read_records
from adapters.facts import window_span
from adapters.store.database import open_for_reading
from adapters.store.reader import Reader
from monitor.labels.shelf import PERIOD_DOCUMENTS
from monitor.memory import Memory

app = typer.Typer(no_args_is_help=True, rich_markup_mode=None, help="List the labelled domains.")


@app.command("list")
def list_domains(config: ConfigOption = DEFAULT_CONFIG, as_json: JsonOption = False) -> None:
    """List the configured domains, and the dated ones that the stream's labels have added."""
    settings = load_config(config)
    with open_for_reading(settings.state_dir) as database:
        rows = list(_domains(Reader(database), settings)) if database else []
    if as_json:
        print_json_lines(rows)
        return
    print_table(
        ("domain", "labels", "from"),
        [(row["name"], f"{row['labels']:,}", _origin(row) + ", left out" * row["excluded"]) for row in rows],
    )


def _domains(reader: Reader, config: Config) -> Iterator[dict[str, Any]]:
    if (lineup := reader.lineup()) is None:
        return

    def row(name: str, labels: int, first: int | None = None, last: int | None = None) -> dict[str, Any]:
        return {
            "name": name,
            "labels": labels,
            "first_seq": first,
            "last_seq": last,
            "excluded": name in lineup.excluded + lineup.superseded,
        }

    for name, file in lineup.archive.items():
        yield row(name, len(labelled(read_records(config.state_dir / file))))
    for period in reader.value("memory", Memory).lessons.shelf.usable:
        yield row(period.name, min(period.labels, PERIOD_DOCUMENTS), period.first, period.last)


def _origin(row: dict[str, Any]) -> str:
    return window_span(row["first_seq"], row["last_seq"]) if row["first_seq"] else "the config"
