"""The optional `server.toml` in the data folder. Every command that takes `--data` reads it."""

from pathlib import Path
from typing import Annotated, Literal, Self

from pydantic import AfterValidator, Field, model_validator

from cropline_cloud_sync.protocol import MqttVersion
from cropline_cloud_sync.protocol.access import BrokerUrl
from cropline_models.toml_file import File, Section, read_toml, validated

FILE_NAME = "server.toml"


def _one_host(host: str) -> str:
    # To a socket, an empty name means every network.
    if not (host.strip() and host.isascii() and host.isprintable()):
        raise ValueError('give an address, such as "127.0.0.1", or "0.0.0.0" for every network.')
    return host


class Settings(Section):
    format: Literal[1] = 1
    host: Annotated[str, AfterValidator(_one_host)] = "127.0.0.1"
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
    retrain_after_labels: int = Field(200, ge=0, le=1_000_000)
    auto_rollout: bool = False
    shadow_items: int = Field(100, ge=10, le=1_000_000)
    unlabelled_samples: int = Field(5000, ge=1, le=10_000_000)

    @model_validator(mode="after")
    def _https_is_whole(self) -> Self:
        if self.https_key_file and not self.https_cert_file:
            raise ValueError("https_key_file alone encrypts nothing. Add https_cert_file.")
        return self


def read_settings(folder: Path, **options: object) -> Settings:
    """Options from the command line win over the file."""
    path = folder / FILE_NAME
    table = read_toml(path) if path.exists() else {}
    given = {key: value for key, value in options.items() if value is not None}
    for key, value in given.items():  # So that the file is not blamed for an option.
        validated(Settings, {key: value}, Path(f"--{key}"), "--help")
    return validated(Settings, table | given, path, "docs/cloud.md")
