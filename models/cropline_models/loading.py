"""From a model file to a model."""

import base64
import hashlib
from os import PathLike

import cv2

from cropline_models.chain import MEMBER_KEY, RECOGNISER_KEY, Chain
from cropline_models.errors import InputError
from cropline_models.info import parse_info
from cropline_models.limits import MAX_MODEL_BYTES
from cropline_models.model import Model
from cropline_models.reading import read_bytes
from cropline_models.runtime import Session


def load(path: str | PathLike[str], threads: int = 1) -> Model:
    """Load a model file. `threads` also sizes OpenCV's pool, which the whole process shares."""
    if threads < 1:
        raise InputError(f"threads must be 1 or more, not {threads}.")
    onnx = read_bytes(path, MAX_MODEL_BYTES, "Name a model from cropline train.")
    try:
        model = parse_model(onnx, threads)
    except InputError as error:
        raise InputError(f"{path} {error}") from error
    cv2.setNumThreads(threads)
    return model


def parse_model(onnx: bytes, threads: int = 1) -> Model:
    """An error's message continues a sentence that starts with the file."""
    try:
        session = Session(onnx, threads)
    except Exception as error:  # onnxruntime's errors share no other base class.
        raise InputError(
            "is damaged, or not a self-contained ONNX file. Name a model from cropline train."
        ) from error
    info, sha256 = parse_info(session.metadata), hashlib.sha256(onnx).hexdigest()
    if info.method != "chain":
        return Model(session, info, sha256)
    try:
        files = {
            name: base64.b64decode(session.metadata[MEMBER_KEY + name]) for name in info.shifts
        }
    except (KeyError, ValueError) as error:
        raise InputError("lacks a model of its chain. Copy it again.") from error
    recogniser = Model(session, parse_info(session.metadata, RECOGNISER_KEY), sha256)
    return Chain(
        info, recogniser, {name: parse_model(file, threads) for name, file in files.items()}
    )
