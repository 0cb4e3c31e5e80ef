"""Writing to a terminal, where users' text must stay text."""

import json
import logging
import sys
import unicodedata
from contextlib import suppress
from datetime import UTC, datetime

_JOINERS = "\u200c\u200d"  # not printable by themselves, but part of Persian, Indic and emoji spelling
_CONTROLS = ("Cc", "Cf", "Cs", "Zl", "Zp")


def harmless(text: str) -> str:
    """
    >>> harmless("a\\x1b[2J\\u202eb\\n好")
    'a?[2J?b?好'
    """
    return "".join("?" if unicodedata.category(c) in _CONTROLS and c not in _JOINERS else c for c in text)


class LogFormatter(logging.Formatter):
    """Messages name users' files and ids."""

    def formatMessage(self, record: logging.LogRecord) -> str:
        return harmless(super().formatMessage(record))


class JsonFormatter(logging.Formatter):
    def format(self, record: logging.LogRecord) -> str:
        line = {
            "time": datetime.fromtimestamp(record.created, UTC).isoformat(timespec="milliseconds"),
            "level": record.levelname.lower(),
            "logger": record.name,
            "message": record.getMessage(),
        }
        if record.exc_info:
            line["traceback"] = self.formatException(record.exc_info)
        return json.dumps(line)


class LogHandler(logging.Handler):
    """Looks up standard error for each line, since a progress bar replaces it to stay below the log."""

    def emit(self, record: logging.LogRecord) -> None:
        with suppress(OSError):  # a closed log must not stop the daemon
            sys.stderr.write(self.format(record) + "\n")
