import gc
import os
import tempfile
import zlib
from pathlib import Path

import pytest
from hypothesis import settings

# The idle threads of BLAS and OpenMP would spin on the cores that the other test processes need.
# Each library reads its variable when it is loaded.
os.environ.setdefault("OMP_WAIT_POLICY", "passive")
os.environ.setdefault("OPENBLAS_THREAD_TIMEOUT", "4")

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=40, database=None)
settings.load_profile("seeded")

DATA = Path(__file__).resolve().parents[2] / "shared" / "data"
QUICK_ONE_IN = 24
NOT_ABOUT_FIGURES = (
    "analysis/",
    "cli/test_clinical_studies.py",
    "cli/test_commands.py",
    "cli/test_predict.py",
    "cohort/",
    "evaluation/",
    "export/",
    "features/",
    "networks/",
    "plugins/test_failing_plugins.py",
    "prediction/",
    "regions/",
    "results/test_forest_score.py",
    "results/test_recorded_settings.py",
    "robustness/",
    "selectors/",
    "strategies/",
)


def pytest_addoption(parser):
    parser.addoption(
        "--quick",
        action="store_true",
        help=f"Run one test in {QUICK_ONE_IN}, and none that is marked slow or reads real data.",
    )


def is_quick(item):
    """A checksum of its name picks a test, so that adding others does not change the sample."""
    slow = item.get_closest_marker("slow") or "data" in item.fixturenames
    return not slow and zlib.crc32(item.nodeid.encode()) % QUICK_ONE_IN == 0


def pytest_collection_modifyitems(config, items):
    if config.getoption("quick"):
        config.hook.pytest_deselected(items=[item for item in items if not is_quick(item)])
        items[:] = filter(is_quick, items)


@pytest.hookimpl(wrapper=True)
def pytest_collection():
    """Spares the garbage collector the imported libraries, which stay until the end."""
    gc.disable()
    try:
        return (yield)
    finally:
        gc.freeze()
        gc.enable()


@pytest.fixture(scope="session")
def data():
    """The folder of real public data that lies beside the checkout."""
    if not DATA.is_dir():
        reason = "the real data is not at ../shared/data"
        if os.environ.get("CI"):
            pytest.fail(reason)
        pytest.skip(reason)
    return DATA


@pytest.fixture(scope="session", autouse=True)
def feature_caches(tmp_path_factory):
    """The folder of all caches. Fixtures that outlive a test share one, and never the user's."""
    folder = tmp_path_factory.mktemp("caches")
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("FUSION_CACHE", str(folder / "shared"))
        yield folder


@pytest.fixture(autouse=True)
def feature_cache(feature_caches, monkeypatch):
    """Every test starts with an empty feature cache of its own."""
    folder = tempfile.mkdtemp(dir=feature_caches)  # mktemp would list all the earlier ones.
    monkeypatch.setenv("FUSION_CACHE", folder)
    return Path(folder)


@pytest.fixture(scope="module", autouse=True)
def blank_figures(request):
    """Where no test looks at figures, the plotting code runs but matplotlib renders nothing.

    Rendering is most of a small run. A file that does look has `pytestmark = pytest.mark.renders`.
    """
    name = request.path.relative_to(Path(__file__).parent).as_posix()
    with pytest.MonkeyPatch.context() as patch:
        if name.startswith(NOT_ABOUT_FIGURES) and not request.node.get_closest_marker("renders"):
            # This import comes first: a subclass of Figure keeps the `draw` that it was made with.
            patch.setattr("fusion.report.drawing.style.PIXELS", 100)
            patch.setattr("matplotlib.figure.Figure.draw", lambda *_: None)
            patch.setattr("matplotlib.layout_engine.ConstrainedLayoutEngine.execute", lambda *_: {})
        yield
