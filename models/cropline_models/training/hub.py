"""Fetching pinned weights from the Hugging Face hub."""

import hashlib
import os
import threading
from concurrent.futures import Future
from pathlib import Path
from typing import NamedTuple

from cropline_models.errors import InputError

FILE_NAME = "model.safetensors"
DOWNLOAD_LIMIT_S = 300

os.environ["HF_HUB_DISABLE_TELEMETRY"] = "1"  # These three are read when the client is imported.
os.environ.setdefault("HF_HUB_DISABLE_PROGRESS_BARS", "1")
os.environ.setdefault("HF_HUB_VERBOSITY", "error")


class HubUnreachable(InputError):
    """The weights are not cached, and the model hub did not deliver them."""


class HubFile(NamedTuple):
    repository: str
    revision: str
    sha256: str
    option: str
    """With which the user names a copy."""

    @property
    def remedy(self) -> str:
        return (
            f"Get https://huggingface.co/{self.repository}/resolve/{self.revision}/{FILE_NAME} "
            f"and name its folder with {self.option} DIR."
        )

    def fetch(self, timeout_s: float | None) -> Path:
        """From the hub's cache, or else downloaded within `timeout_s`."""
        from huggingface_hub import hf_hub_download, try_to_load_from_cache

        def download() -> None:
            try:
                downloaded.set_result(
                    hf_hub_download(self.repository, FILE_NAME, revision=self.revision)
                )
            except Exception as error:
                downloaded.set_exception(error)

        path = try_to_load_from_cache(self.repository, FILE_NAME, revision=self.revision)
        if not isinstance(path, str):
            downloaded: Future[str] = Future()
            # The hub's client retries for minutes and can't be interrupted; a daemon can be left.
            threading.Thread(target=download, name="hub download", daemon=True).start()
            try:
                path = downloaded.result(timeout_s)
            except Exception as error:  # The types vary with the hub client's HTTP library.
                raise HubUnreachable(
                    f"the model hub can't be reached ({type(error).__name__}). {self.remedy}"
                ) from error
        if sha256_of(Path(path)) != self.sha256:
            raise InputError(f"{Path(path).resolve()} is damaged. Delete it and try again.")
        return Path(path)


def sha256_of(path: Path) -> str:
    return hashlib.sha256(path.read_bytes()).hexdigest()
