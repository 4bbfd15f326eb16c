"""The result of a comparison, which can be saved and loaded."""

from pathlib import Path
from typing import TYPE_CHECKING

from fusion.pipeline.input_files import input_files
from fusion.report.methods.document import Methods, methods_of
from fusion.report.opening.story import story_of
from fusion.results import folder as run_folder
from fusion.results.record import RunData

if TYPE_CHECKING:
    from fusion.api.estimators.predictor import Predictor


class Result(RunData):
    """What a comparison found. `compare`, `run` and `load` return one.

    Printing it gives the main answers in words.

    Attributes
    ----------
    summary : dict
        The content of `summary.json`. Its `estimate` is the score to quote.
    scores : DataFrame
        Every candidate's score, best first. The top score is optimistic, so do not quote it.
    predictions : DataFrame
        The held-out predictions behind the summary's `estimate`, `blend` and `best`.
    held_out : DataArray
        Every candidate's held-out predictions, over (candidate, prediction, output).
    features : DataArray
        The feature table, over (row, feature).
    study : Study or None
        The study with its defaults filled in, or None if it cannot be written as a file.
    explanations : dict
        The figures and tables of the analyses, by name.
    files : dict of str to Attachment
        The further files of the analyses, such as the evidence maps, by their paths in the run
        folder.
    """

    def save(self, folder: str | Path, *, force: bool = False) -> None:
        """Write the run folder, with its report.

        Parameters
        ----------
        folder : str or Path
            Where to write.
        force : bool
            Whether to write into a folder that already holds files.
        """
        # A relative manifest is the run's own `features.csv`, which is yet to be written.
        from_files = self.study and self.study.cohort.manifest.is_absolute()
        inputs = input_files(self.study) if self.study and from_files else ()
        run_folder.check_free(Path(folder), force, inputs)
        write_run(self, Path(folder))

    @property
    def methods(self) -> Methods:
        """A description of the run for a paper's methods section, with the reporting checklists."""
        return methods_of(self)

    def predictor(self, use: str = "best") -> "Predictor":
        """Return the run's predictor as a fitted scikit-learn estimator.

        Parameters
        ----------
        use : {"best", "blend"}
            Whether to take the best candidate or the blend.

        Returns
        -------
        Predictor
            An estimator that predicts new rows of the same views.
        """
        from fusion.api.estimators.predictor import Predictor  # scikit-learn is slow to import.

        return Predictor(self.saved(), use).trained_as(self.saved())

    def _repr_html_(self) -> str:
        from fusion.report.page import for_notebook

        return for_notebook(self)

    def __repr__(self) -> str:
        return str(story_of(self))


def write_run(result: Result, folder: Path, keep_study: bool = False) -> None:
    """Write a run to a folder that has been checked."""
    from fusion.report.page import write_report  # matplotlib is slow to import.

    run_folder.write(result, folder, write_report, keep_study)


def load(folder: str | Path) -> Result:
    """Open a run folder. Nothing is fitted again.

    Parameters
    ----------
    folder : str or Path
        A folder that `run` or `Result.save` wrote.

    Returns
    -------
    Result
        The result as it was saved.
    """
    return Result(**vars(run_folder.read(Path(folder))))
