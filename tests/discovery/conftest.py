import pytest


@pytest.fixture
def folder(tmp_path):
    """A folder without neighbours, since `init` looks for sheets in the folders beside its own."""
    (alone := tmp_path / "alone" / "images").mkdir(parents=True)
    return alone
