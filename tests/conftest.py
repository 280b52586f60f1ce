"""Fixtures for the whole suite. No test reaches the model hub or the user's cache."""

import os
import signal
import subprocess
import sys
from pathlib import Path

import pytest
from hypothesis import settings

settings.register_profile("seeded", derandomize=True, deadline=None, database=None, max_examples=50)
settings.load_profile("seeded")
# A shell's background job ignores Ctrl-C, and the commands under test would inherit that.
signal.signal(signal.SIGINT, signal.default_int_handler)


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport():
    report = yield
    if report.skipped and os.environ.get("CROPLINE_NO_SKIPS"):
        report.outcome = "failed"
        report.longrepr = f"CROPLINE_NO_SKIPS is set. {report.longrepr[2]}"
    return report


@pytest.fixture(scope="session", autouse=True)
def offline(tmp_path_factory):
    base = tmp_path_factory.getbasetemp()
    # Workers share it, so that the demo's model is trained once.
    cache = (base.parent if "PYTEST_XDIST_WORKER" in os.environ else base) / "cache"
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("XDG_CACHE_HOME", str(cache))
        patch.setenv("HF_HOME", str(cache / "huggingface"))
        patch.setenv("HF_HUB_OFFLINE", "1")
        yield


def folder_from(variable, what):
    folder = os.environ.get(variable)
    if not folder or not Path(folder).is_dir():
        pytest.skip(f"{variable} does not name {what}")
    return Path(folder).resolve()


@pytest.fixture(scope="session")
def real_data():
    return folder_from("CROPLINE_DATA", "the folder of real pictures")


@pytest.fixture(scope="session")
def thinned(real_data, tmp_path_factory):
    """Every so many items of a real set's training part, since training on all takes long."""

    def thin(name, step):
        folder = tmp_path_factory.mktemp(name)
        for source in (real_data / name / "train").iterdir():
            (folder / source.name).mkdir()
            for item in sorted(source.iterdir())[::step]:
                (folder / source.name / item.name).symlink_to(item)
        return folder

    return thin


@pytest.fixture(scope="session")
def real_backbone():
    return folder_from("CROPLINE_BACKBONE", "a folder with model.safetensors and expected.npz")


@pytest.fixture(scope="session")
def cropline(offline):
    """Run the installed command and check its exit status."""

    def run(*args, status=0, **options):
        command = [Path(sys.executable).with_name("cropline"), *map(str, args)]
        done = subprocess.run(command, capture_output=True, text=True, timeout=900, **options)
        assert done.returncode == status, done.stderr
        assert "Traceback" not in done.stderr
        return done

    return run


@pytest.fixture(scope="session")
def demo_model(offline):
    from cropline_edge.demo.model import cached_demo_model

    return cached_demo_model()


@pytest.fixture(scope="session")
def fruit_model(tmp_path_factory, demo_model):
    """The demo's model without its mark, so `run` accepts it as one that a user trained."""
    import onnx

    from cropline_models.info import METADATA_KEY

    cached = Path(os.environ["XDG_CACHE_HOME"]).glob("cropline/demo-*.onnx")
    graph = onnx.load(max(cached, key=os.path.getmtime))
    unmarked = demo_model.info.model_copy(update={"demo": False})
    onnx.helper.set_model_props(graph, {METADATA_KEY: unmarked.model_dump_json()})
    onnx.save(graph, model := tmp_path_factory.mktemp("model") / "fruit.onnx")
    return model


@pytest.fixture
def mosquitto(tmp_path):
    from brokers import Mosquitto

    server = Mosquitto(tmp_path)
    yield server
    server.stop()
