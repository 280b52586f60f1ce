"""Pictures and models, in a folder or an S3 bucket. No key holds a user's text."""

from pathlib import Path

import fsspec

from cropline_models.errors import InputError
from cropline_models.files import write_atomically


def picture_key(sample_key: str, position: int) -> str:
    return f"pictures/{sample_key[:2]}/{sample_key}-{position}.jpg"


def model_key(sha256: str) -> str:
    return f"models/{sha256}.onnx"


class Storage:
    """Its methods raise `OSError`."""

    def __init__(self, folder: Path, url: str | None) -> None:
        self._folder: Path | None = None
        if url and url.startswith("s3://"):
            import s3fs

            # Credentials and the endpoint come from AWS's usual variables and files.
            patience = {"connect_timeout": 5, "read_timeout": 15, "retries": {"max_attempts": 1}}
            self._files = s3fs.S3FileSystem(use_listings_cache=False, config_kwargs=patience)
            self._root = url.rstrip("/")
        elif url and "://" in url:
            raise InputError("write `storage` as s3://BUCKET/PREFIX, or as a folder.")
        else:
            self._files = fsspec.filesystem("file")
            self._folder = folder / (url or "files")
            self._root = str(self._folder)

    def check(self) -> None:
        try:
            self.write("format", b"1\n")
        except OSError as error:
            raise InputError(
                f"can't write to {self._root}: {error}. Check `storage`. A bucket must exist, and "
                "needs AWS_ACCESS_KEY_ID, AWS_SECRET_ACCESS_KEY and perhaps AWS_ENDPOINT_URL."
            ) from None

    def write(self, key: str, content: bytes) -> None:
        """Once this returns, a power cut can't undo it."""
        if self._folder:
            (self._folder / key).parent.mkdir(parents=True, exist_ok=True)
            write_atomically(self._folder / key, content, 0o600)
        else:
            self._call("pipe_file", key, content)

    def read(self, key: str, start: int | None = None, end: int | None = None) -> bytes:
        return self._call("cat_file", key, start=start, end=end) or b""

    def delete(self, key: str) -> None:
        if self._call("exists", key):
            self._call("rm_file", key)

    def _call(self, method: str, key: str, *arguments: object, **options: object) -> bytes | None:
        try:
            result: bytes | None = getattr(self._files, method)(
                f"{self._root}/{key}", *arguments, **options
            )
        except OSError:
            raise
        except Exception as error:  # botocore's errors are no `OSError`.
            raise OSError(str(error)) from error
        return result
