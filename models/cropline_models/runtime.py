"""The one place that imports onnxruntime, with its telemetry off."""

import os
from collections.abc import Sequence
from typing import Any, cast

import numpy as np
from numpy.typing import NDArray

os.environ["ORT_DISABLE_TELEMETRY"] = "1"  # Read at import; any later switch misses an event.

import onnxruntime  # noqa: TID251

onnxruntime.disable_telemetry_events()  # The host program may have imported it before us.

_LOG_FATAL_ONLY = 4


class Session:
    """An ONNX graph with one input, ready to run on the CPU from any thread."""

    def __init__(self, graph: bytes, threads: int = 1) -> None:
        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads = threads
        options.inter_op_num_threads = 1
        options.log_severity_level = _LOG_FATAL_ONLY  # Errors arrive as exceptions anyway.
        options.add_session_config_entry("session.intra_op.allow_spinning", "0")
        # A model is one file: external tensors would be read from the working directory.
        options.add_session_config_entry(
            "session.model_external_initializers_file_folder_path", os.devnull
        )
        self._session = onnxruntime.InferenceSession(
            graph, options, providers=["CPUExecutionProvider"], enable_fallback=False
        )
        self._input_name: str = self._session.get_inputs()[0].name
        self.outputs = {output.name for output in self._session.get_outputs()}
        self._switches = [each.name for each in self._session.get_overridable_initializers()]
        self.metadata: dict[str, str] = self._session.get_modelmeta().custom_metadata_map

    def run(self, batch: NDArray[Any], output: str) -> NDArray[np.float32]:
        return self.run_all(batch, [output])[0]

    def run_all(
        self, batch: NDArray[Any], outputs: Sequence[str], switch: str | None = None
    ) -> list[NDArray[np.float32]]:
        """`switch` names a flag of the graph to turn on, if it has one."""
        feed = {self._input_name: batch}
        if switch and switch in self._switches:
            feed[switch] = np.array(True)
        return cast(list[NDArray[np.float32]], self._session.run(outputs, feed))
