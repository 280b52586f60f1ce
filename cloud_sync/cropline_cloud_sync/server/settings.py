"""The optional `server.toml` in the data folder. Every command that takes `--data` reads it."""

import tomllib
from pathlib import Path
from typing import Annotated, Literal

from pydantic import AfterValidator, BaseModel, ConfigDict, Field, ValidationError, ValidationInfo

from cropline_cloud_sync.protocol import MqttVersion
from cropline_cloud_sync.protocol.access import BrokerUrl
from cropline_models.errors import InputError

FILE_NAME = "server.toml"


def _in_data_folder(path: Path, info: ValidationInfo) -> Path:
    return Path(info.context or "") / path.expanduser()


File = Annotated[Path, Field(strict=False), AfterValidator(_in_data_folder)]


class Settings(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True, strict=True)

    format: Literal[1] = 1
    host: str = "127.0.0.1"
    port: int = Field(8080, ge=0, le=65535)
    https_cert_file: File | None = None
    https_key_file: File | None = None
    broker: BrokerUrl | None = Field(None, repr=False)
    version: MqttVersion = "3.1.1"
    ca_file: File | None = None
    cert_file: File | None = None
    key_file: File | None = None
    database: str | None = Field(None, repr=False)
    storage: str | None = None
    dask: str | None = None
    backbone: str | None = None
    deep: bool = False
    retrain_after_labels: int = Field(200, ge=0)
    auto_rollout: bool = False
    shadow_items: int = Field(100, ge=10)
    unlabelled_samples: int = Field(5000, ge=1)


def read_settings(folder: Path, **options: object) -> Settings:
    """Options from the command line win over the file."""
    path = folder / FILE_NAME
    try:
        table = tomllib.loads(path.read_text("utf-8-sig")) if path.exists() else {}
    except (tomllib.TOMLDecodeError, UnicodeDecodeError) as error:
        raise InputError(f"{path} is not valid TOML: {error}") from None
    given = {key: value for key, value in options.items() if value is not None}
    try:
        return Settings.model_validate(table | given, context=folder)
    except ValidationError as error:
        first = error.errors()[0]
        key = str(first["loc"][0])
        advice = first["msg"].removeprefix("Value error, ").replace("Input should", "it should")
        if first["type"] == "extra_forbidden":
            advice = f"this key is not known. Known: {', '.join(Settings.model_fields)}."
        raise InputError(f"{f'--{key}' if key in given else f'{path}: {key}'}: {advice}") from None
