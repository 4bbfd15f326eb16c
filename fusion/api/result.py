"""A comparison's result, saved and loaded."""

from pathlib import Path
from typing import TYPE_CHECKING

from fusion.pipeline.input_files import input_files
from fusion.report.methods.document import Methods, methods_of
from fusion.report.wording import answers, cautions
from fusion.results import folder as run_folder
from fusion.results.record import RunData

if TYPE_CHECKING:
    from fusion.api.estimators.predictor import Predictor


class Result(RunData):
    """What `compare`, `run` and `load` return."""

    def save(self, folder: str | Path, *, force: bool = False) -> None:
        """Write the run folder. One that already holds files needs `force`."""
        # A relative manifest is the run's own `features.csv`, which is yet to be written.
        from_files = self.study and self.study.cohort.manifest.is_absolute()
        inputs = input_files(self.study) if self.study and from_files else ()
        run_folder.check_free(Path(folder), force, inputs)
        write_run(self, Path(folder))

    @property
    def methods(self) -> Methods:
        """What was run, in words for a paper, with the reporting checklists."""
        return methods_of(self)

    def predictor(self, use: str = "best") -> "Predictor":
        """The `best` candidate or the `blend`, as a fitted scikit-learn estimator."""
        from fusion.api.estimators.predictor import Predictor  # scikit-learn is slow to import.

        return Predictor(self.saved(), use).trained_as(self.saved())

    def _repr_html_(self) -> str:
        from fusion.report.page import for_notebook

        return for_notebook(self)

    def __repr__(self) -> str:
        lines = [f"{question}: {answer}" for question, answer in answers(self.summary)]
        return "\n".join([*lines, *(f"Note: {note}" for note in cautions(self.summary))])


def write_run(result: Result, folder: Path, keep_study: bool = False) -> None:
    """Write a run to a folder that has been checked."""
    from fusion.report.page import write_report  # matplotlib is slow to import.

    run_folder.write(result, folder, write_report, keep_study)


def load(folder: str | Path) -> Result:
    """Open a run folder. Nothing is fitted again."""
    return Result(**vars(run_folder.read(Path(folder))))
