"""Building blocks shared by every section of the config."""

from pathlib import Path
from typing import Annotated

from pydantic import AfterValidator, BaseModel, ConfigDict, ValidationInfo


class Settings(BaseModel):
    """A config section: immutable, strict about keys, and never echoing a value (it may be a secret)."""

    model_config = ConfigDict(
        extra="forbid",
        frozen=True,
        hide_input_in_errors=True,
        allow_inf_nan=False,
        coerce_numbers_to_str=True,
    )


def config_folder(info: ValidationInfo) -> Path:
    """The folder that relative paths start from: the config file's, or else the working directory."""
    folder: Path = (info.context or {}).get("folder", Path.cwd())
    return folder


def _from_config_folder(path: Path, info: ValidationInfo) -> Path:
    return config_folder(info) / path.expanduser()


ConfigPath = Annotated[Path, AfterValidator(_from_config_folder)]
