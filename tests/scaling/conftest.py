import pytest

from tests.cli.conftest import cli  # noqa: F401
from tests.features.cache.test_cache import extractions  # noqa: F401
from tests.features.cohorts import image_cohort, noise

STUDY = """format = 1
[cohort]
manifest = "manifest.csv"
label = "label"
subject = "subject"
[features]
base = ["base_texture"]
[compare]
models = ["ridge", "knn"]
strategies = ["concatenation", "greedy"]
folds = 3
repeats = 2
permutations = 9
explain = false
"""


@pytest.fixture
def study(tmp_path):
    """Twelve simulated subjects with two images each."""
    image_cohort(tmp_path, 12, ct=lambda n: noise(n) + 20 * (n % 2), pet=lambda n: noise(n + 99))
    (tmp_path / "study.toml").write_text(STUDY)
    return tmp_path / "study.toml"
