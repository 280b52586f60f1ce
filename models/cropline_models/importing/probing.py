"""Running an imported model under any settings, and finding out what it gives."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from cropline_models.errors import InputError
from cropline_models.importing.settings import Settings
from cropline_models.importing.source import Source, reason
from cropline_models.importing.wrapping import Answer, preparation
from cropline_models.info import OUTPUT_NAME, Crop
from cropline_models.model import graph_input
from cropline_models.pictures import Bgr
from cropline_models.runtime import Session


class Probe:
    """The source is loaded once for all the settings that are tried."""

    def __init__(self, source: Source, settings: Settings) -> None:
        self._source = source
        self._square = graph_input(Crop(rule=settings.crop, side_px=settings.side_px), None)
        self._prepare = Session(preparation(source, settings).SerializeToString())

    def run(self, bgr: Bgr, outputs: Sequence[str]) -> list[NDArray[Any]]:
        prepared = self._prepare.run(self._square(bgr), OUTPUT_NAME)
        try:
            return self._source.session.run_all(prepared, outputs)
        except Exception as error:  # onnxruntime's errors share no other base class.
            raise InputError(
                f"{self._source.path} fails on an input of shape {prepared.shape}: "
                f"{reason(error)} Check --size and --layout."
            ) from None


def find_answer(
    source: Source, settings: Settings, pictures: Sequence[Bgr], names: Sequence[str], origin: str
) -> Answer:
    outputs = [output.name for output in source.model.graph.output]
    probe = Probe(source, settings)
    results = [probe.run(picture, outputs) for picture in pictures]
    widths = {
        index: result.size
        for index, result in enumerate(results[0])
        if isinstance(result, np.ndarray) and result.dtype.kind == "f" and result.squeeze().ndim < 2
    }
    if not widths:
        raise InputError(
            f"{source.path} gives no score for each class. Name a classifier: detectors and "
            "segmenters can't be imported."
        )
    index = next((i for i, width in widths.items() if max(width, 2) == len(names)), None)
    if index is None:
        raise InputError(
            f"{source.path} tells {max(*widths.values(), 2)} classes apart, but there are "
            f"{len(names)} names in {origin}. Give all of them in order, with --classes."
        )
    values = np.array([result[index].ravel() for result in results])
    # Logits may all lie between 0 and 1 as well, but they don't add up to 1.
    probabilities = (
        outputs[index] not in source.logit_outputs
        and bool(np.all((values >= 0) & (values <= 1)))
        and (widths[index] == 1 or np.allclose(values.sum(axis=1), 1, atol=0.02))
    )
    return Answer(outputs[index], widths[index], probabilities)
