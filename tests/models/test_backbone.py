import hashlib
import os
import socket
import subprocess
import sys

import numpy as np
import pytest
from safetensors.numpy import save_file

from cropline_models.errors import InputError
from cropline_models.runtime import Session
from cropline_models.training import backbone
from cropline_models.training.trunk import Trunk

TRY_HUB = """
from cropline_models.training.backbone import hub_weights
try:
    print(hub_weights(0.5).source)
except Exception as error:
    print(type(error).__name__, error)
"""


def try_hub(**environment):
    """In a process of its own, since the hub's client reads its settings at import."""
    command = [sys.executable, "-c", TRY_HUB]
    return subprocess.check_output(command, env=os.environ | environment, text=True, timeout=60)


def cache_with(home, content):
    folder = home / "hub" / f"models--{backbone.SMALL.pretrained.repository.replace('/', '--')}"
    path = folder / "snapshots" / backbone.SMALL.pretrained.revision / backbone.FILE_NAME
    path.parent.mkdir(parents=True)
    path.write_bytes(content)
    return str(home)


def test_the_graph_reproduces_timm(real_backbone):
    expected = np.load(real_backbone / "expected.npz")
    maps = "stride4", "stride8", "stride16"
    session = Session(Trunk(backbone.folder_weights(real_backbone), 96).to_bytes(*maps))
    with expected:
        for name in maps:
            actual = session.run(expected["bgr"][None], name)
            np.testing.assert_allclose(actual, expected[name], atol=1e-3)


def test_cached_weights_need_no_network(real_backbone, tmp_path):
    content = (real_backbone / backbone.FILE_NAME).read_bytes()
    assert hashlib.sha256(content).hexdigest() == backbone.SMALL.pretrained.sha256
    assert backbone.SMALL.pretrained.revision in try_hub(HF_HOME=cache_with(tmp_path, content))


def test_damaged_cached_weights_are_refused(tmp_path):
    assert "is damaged" in try_hub(HF_HOME=cache_with(tmp_path, b"half a file"))


def test_a_hub_that_never_answers_is_given_up():
    with socket.create_server(("127.0.0.1", 0)) as silent:
        said = try_hub(
            HF_HUB_OFFLINE="0",
            HF_HUB_ETAG_TIMEOUT="600",
            HF_ENDPOINT=f"http://127.0.0.1:{silent.getsockname()[1]}",
            no_proxy="127.0.0.1",
        )
    assert said.startswith("HubUnreachable the model hub can't be reached (TimeoutError)")


def test_other_weights_are_refused(tmp_path):
    with pytest.raises(InputError, match="does not exist"):
        backbone.folder_weights(tmp_path)
    (tmp_path / backbone.FILE_NAME).write_text("<html>Sign in</html>")
    with pytest.raises(InputError, match="does not hold"):
        backbone.folder_weights(tmp_path)
    save_file({"conv_stem.weight": np.zeros((32, 3, 3, 3), "f")}, tmp_path / backbone.FILE_NAME)
    with pytest.raises(InputError, match="conv_stem has shape"):
        backbone.folder_weights(tmp_path)


def test_random_weights_follow_their_seed():
    first, again, other = (backbone.random_weights(s).layers["conv_stem"][0] for s in (0, 0, 1))
    assert np.array_equal(first, again)
    assert not np.array_equal(first, other)
