"""Reading a config file, with one clear message for whatever is wrong in it."""

import difflib
import os
import re
from collections.abc import Hashable
from contextlib import suppress
from pathlib import Path
from typing import Any, TypeVar, get_args

import yaml
from pydantic import BaseModel, ValidationError
from pydantic_core import ErrorDetails

from adapters.config.schema import Config, FromStream
from adapters.config.state_folders import is_same_file, owner_of, with_own_folders
from monitor.errors import InputError

MAX_BYTES = 1_000_000
_TAG = "tag:yaml.org,2002:"

SettingsT = TypeVar("SettingsT", bound=BaseModel)


class _Loader(yaml.SafeLoader):
    """Leaves numbers as text for the schema to read: YAML 1.1 takes 0250 for 168 and `no` for false."""

    yaml_implicit_resolvers = {  # noqa: RUF012
        first: [entry for entry in entries if entry[0] in (_TAG + "null", _TAG + "merge")]
        for first, entries in yaml.SafeLoader.yaml_implicit_resolvers.items()
    }

    def construct_mapping(self, node: yaml.MappingNode, deep: bool = False) -> dict[Hashable, Any]:
        seen = set()
        for key, _ in node.value:
            if str(key.value) in seen:
                raise yaml.MarkedYAMLError(problem=f"`{key.value}` is set twice", problem_mark=key.start_mark)
            seen.add(str(key.value))
        return super().construct_mapping(node, deep)


_Loader.add_implicit_resolver(_TAG + "bool", re.compile(r"^(?:true|false)$", re.IGNORECASE), list("tTfF"))


def load_config(path: Path, *, among_several: bool = False) -> Config:
    """Read a config, and refuse it if its `state_dir` belongs to another config."""
    config = read_config(path, among_several=among_several)
    if owner := other_owner(config):
        raise InputError(
            f"{config.state_dir} is the state of {owner}. Give {path} a `state_dir` and a `bundle_dir` of "
            f"its own; or, if it replaces {owner.name}, remove or rename that file"
        )
    return config


def other_owner(config: Config) -> Path | None:
    """The config that last wrote this state, if it is another monitor's and still names the state."""
    assert config.file
    owner = owner_of(config.state_dir)
    if not (owner and os.path.isfile(owner)) or is_same_file(owner, config.file):  # noqa: PTH113
        return None
    with suppress(InputError):  # a config with a mistake in it keeps its state
        other = read_config(owner)
        if _watched(other) == _watched(config) or other.state_dir.resolve() != config.state_dir.resolve():
            return None
    return owner


def _watched(config: Config) -> tuple[Path | FromStream, list[str] | None]:
    """Two configs that agree in this are one monitor's, as when they differ only in a login."""
    return config.reference, config.source.kafka.topics if config.source.kafka else config.source.files


def read_config(path: Path, *, among_several: bool = False) -> Config:
    try:
        with path.open("rb") as file:
            content = file.read(MAX_BYTES + 1)
        if len(content) > MAX_BYTES:
            raise InputError(f"{path} is over {MAX_BYTES:,} bytes, so it cannot be a config")
        values = yaml.load(content, _Loader)
    except FileNotFoundError:
        raise InputError(f"{path}: no such config file; `driftwarden init` writes one") from None
    except IsADirectoryError:
        raise InputError(
            f"{path} is a folder, and this command is for one monitor; name its config"
        ) from None
    except OSError as error:
        raise InputError(f"{path} cannot be read: {error.strerror}") from None
    except yaml.MarkedYAMLError as error:
        line = f", line {error.problem_mark.line + 1}" if error.problem_mark else ""
        is_glob = "alias" in f"{error.context} {error.problem}"
        advice = "; put quotes around a glob that starts with *" if is_glob else ""
        raise InputError(f"{path}{line} is not valid YAML: {error.problem}{advice}") from None
    except yaml.reader.ReaderError as error:
        raise InputError(f"{path} must be UTF-8 text: {error.reason} at byte {error.position}") from None
    except RecursionError:
        raise InputError(f"{path} is nested too deeply to be a config") from None
    if not isinstance(values, dict):
        raise InputError(f"{path} must hold `key: value` lines, with at least `reference` and `source`")
    config = validated(Config, values, f"{path}: ", folder=path.absolute().parent, file=path.absolute())
    return with_own_folders(config, among_several=among_several)


def validated(schema: type[SettingsT], values: dict[str, Any], where: str, **context: Path) -> SettingsT:
    try:
        return schema.model_validate(values, context=context)
    except ValidationError as error:
        raise InputError(where + "; ".join(_describe(schema, fault) for fault in error.errors())) from None


def section_of(schema: type[SettingsT], text: str, option: str) -> SettingsT:
    """A section of the config, given as YAML in a command's option."""
    try:
        values = yaml.load(text, _Loader)
    except (yaml.YAMLError, RecursionError) as error:
        raise InputError(f"{option} is not valid YAML: {getattr(error, 'problem', None) or error}") from None
    if not isinstance(values, dict):
        raise InputError(f"{option} must hold `key: value` pairs, as that section of a config does")
    return validated(schema, values, f"{option}: ")


def _describe(schema: type[BaseModel], fault: ErrorDetails) -> str:
    key = ".".join(map(str, fault["loc"]))
    if fault["type"] == "extra_forbidden":
        known = _keys_at(schema, fault["loc"][:-1])
        close = difflib.get_close_matches(str(fault["loc"][-1]).lower(), known, n=1)
        hint = f"did you mean `{close[0]}`?" if close else f"known here: {', '.join(known)}"
        return f"unknown key `{key}` ({hint})"
    if fault["type"] == "missing":
        return f"`{key}` is required"
    if fault["type"] in ("model_type", "dict_type"):
        return f"`{key}` must be a section of `key: value` lines"
    if fault["type"] == "path_type":
        return f"`{key}` must be one path"
    message = fault["msg"].removeprefix("Value error, ").replace("Input should", "must")
    return f"`{key}` {message}" if key else message


def _keys_at(schema: type[BaseModel], sections: tuple[int | str, ...]) -> list[str]:
    for section in sections:
        annotation = schema.model_fields[str(section)].annotation
        choices = (annotation, *get_args(annotation))
        schema = next(each for each in choices if isinstance(each, type) and issubclass(each, BaseModel))
    return list(schema.model_fields)
