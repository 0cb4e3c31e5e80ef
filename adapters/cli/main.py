"""The entry point: every command, and the one place where errors become messages."""

import logging
import os
import signal
import sys

from monitor.errors import InputError

# The arrays are small, so more threads would only spin. Set before NumPy loads; jobs inherit it.
SINGLE_THREADED = {"OMP_NUM_THREADS": "1", "OPENBLAS_NUM_THREADS": "1", "TOKENIZERS_PARALLELISM": "false"}


def main() -> None:
    for name, value in SINGLE_THREADED.items():
        os.environ.setdefault(name, value)
    signal.signal(signal.SIGTERM, lambda number, _: sys.exit(128 + number))  # so that clean-up runs
    logging.basicConfig(format="%(levelname)s %(message)s", level=logging.WARNING)
    logging.getLogger("adapters").setLevel(logging.INFO)
    try:
        from adapters.cli.app import app

        app(prog_name="driftwarden")
    except InputError as error:
        print(f"driftwarden: {error}", file=sys.stderr)
        sys.exit(2)
    except KeyboardInterrupt:
        sys.exit(128 + signal.SIGINT)


if __name__ == "__main__":
    main()
