"""Models that came from the server. Each is named by its hash, and appears whole or not at all."""

import hashlib
from collections.abc import Collection
from pathlib import Path

from cropline_models import Model, load
from cropline_models.errors import InputError
from cropline_models.files import move_into_place

FOLDER_NAME = "models"


class ModelStore:
    def __init__(self, data_dir: Path) -> None:
        self._folder = data_dir / FOLDER_NAME

    def received_bytes(self, sha256: str) -> int:
        found = (path for path in (self._whole(sha256), self._part(sha256)) if path.exists())
        return next((path.stat().st_size for path in found), 0)

    def append(self, sha256: str, data: bytes) -> None:
        self._folder.mkdir(exist_ok=True)
        with self._part(sha256).open("ab") as file:
            file.write(data)

    def complete(self, sha256: str) -> bool:
        """Tell whether what was received is the signed model. Anything else is deleted."""
        whole = self._whole(sha256)
        path = whole if whole.exists() else self._part(sha256)
        if hashlib.sha256(path.read_bytes()).hexdigest() != sha256:
            path.unlink()
            return False
        move_into_place(path, whole)
        return True

    def load(self, sha256: str) -> Model:
        model = load(self._whole(sha256))
        if model.sha256 != sha256:
            raise InputError(f"{self._whole(sha256)} is not the file that the server signed.")
        return model

    def keep_only(self, hashes: Collection[str]) -> None:
        for path in list(self._folder.glob("*.onnx*")):
            if len(name := path.name.partition(".")[0]) == 64 and name not in hashes:
                path.unlink()

    def _whole(self, sha256: str) -> Path:
        return self._folder / f"{sha256}.onnx"

    def _part(self, sha256: str) -> Path:
        return self._folder / f"{sha256}.onnx.part"
