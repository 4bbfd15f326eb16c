"""Exports a predictor that holds no training row, and opens one."""

from collections.abc import Iterable
from pathlib import Path
from typing import TYPE_CHECKING

from fusion.api.compare import Entries
from fusion.api.result import load
from fusion.errors import InputError
from fusion.pipeline.after_run.export import export_run
from fusion.pipeline.input_files import input_files
from fusion.prediction.exported import file as export_file
from fusion.prediction.exported.content import Content, predictor_of
from fusion.prediction.exported.predictor import USE, ExportedPredictor
from fusion.prediction.exported.setting_files import folder_beside
from fusion.prediction.notes import confounding_notes, signal_notes
from fusion.report.export import answers
from fusion.results.ownership import check_replaceable
from fusion.results.record import RunData
from fusion.storage import guard
from fusion.study import Compare
from fusion.tasks import Progress, Runner
from fusion.tasks.failures import blaming_plugins

if TYPE_CHECKING:
    from fusion.api.estimators.predictor import Predictor


class Export:
    """A predictor that holds only parameters. `export` and `load_export` return one.

    Printing it gives the model and its score in words.

    Attributes
    ----------
    summary : dict
        The training `subjects`, the `metric`, the nested `estimate` of this predictor and the
        `run_estimate` of the run that it came from.
    equation : str
        The lines that take a sample's raw features to its prediction.
    notes : list of str
        What to know before trusting it, or handing it on.
    """

    def __init__(self, content: Content) -> None:
        self._content, self._saved = content, predictor_of(content)
        self.summary, self.equation = self._saved.summary, "\n".join(content.values["equation"])
        self.notes = [
            *self.summary["notes"],
            *confounding_notes(self._saved),
            *signal_notes(self._saved.method(USE)),
        ]

    def saved(self) -> ExportedPredictor:
        """Return what `predict` reads."""
        return self._saved

    def save(self, file: str | Path, *, force: bool = False) -> None:
        """Write the predictor as JSON. Files that its settings name go into a folder beside it.

        Parameters
        ----------
        file : str or Path
            Where to write.
        force : bool
            Whether to replace an earlier file.
        """
        outputs = export_file.outputs_of(self._content, file := Path(file))
        _check_free(outputs, (), force)
        export_file.write(outputs)
        if self._content.files:
            guard.tell(
                f"To measure images it needs the folder {folder_beside(file)}, with the files that "
                "the study's settings name. They are plain copies: see that they show no subject "
                "before you hand them on."
            )
        for name, place in self._content.large_files.items():
            guard.tell(f"To measure images it needs {place} as {folder_beside(file) / name}.")

    def predictor(self) -> "Predictor":
        """Return it as a fitted scikit-learn estimator.

        Returns
        -------
        Predictor
            An estimator that predicts new rows of the same views.
        """
        from fusion.api.estimators.predictor import Predictor  # scikit-learn is slow to import.

        return Predictor(self._saved).trained_as(self._saved)

    def __repr__(self) -> str:
        lines = [f"{question}: {answer}" for question, answer in answers(self._saved)]
        return "\n".join([*lines, *(f"Note: {note}" for note in self.notes)])


@blaming_plugins()
def export(
    run: RunData | str | Path,
    out: str | Path | None = None,
    *,
    models: Entries = (),
    force: bool = False,
    jobs: int | None = None,
    progress: Progress | None = None,
) -> Export:
    """Make a predictor to hand to others, which holds no training row, label or name.

    The run's comparison is repeated on its own splits with models that can be stored as parameters,
    which gives this predictor its own nested score. The images are not needed.

    Parameters
    ----------
    run : Result, str or Path
        A result, or its run folder.
    out : str or Path, optional
        The file to write, which `predict` takes in place of a run.
    models : entry or list of entries
        The models to try. By default those of the run that can be exported, with a stand-in for the
        others.
    force : bool
        Whether to replace an earlier file.
    jobs : int, optional
        The number of cores to use. By default, all of them.
    progress : callable, optional
        Called with the name of a stage, the steps done and their total.

    Returns
    -------
    Export
        The predictor, with its score and its equation.

    Examples
    --------
    >>> density, noise = np.random.default_rng(0).normal(size=(2, 200))
    >>> views = {"ct": pd.DataFrame({"density": density})}
    >>> result = fusion.compare(views, 5 + 2 * density + noise, subject_per_row=True, repeats=1)
    >>> exported = fusion.export(result, "model.json", models={"use": "ridge", "penalty": 0.01})
    >>> exported.equation.splitlines()[2]  # doctest: +ELLIPSIS
    '  + 1.9... * ([ct_density] - 0.01...)'
    >>> pd.DataFrame({"ct_density": [0.5]}).to_csv("new.csv", index=False)
    >>> fusion.predict("model.json", "new.csv")["prediction"].round().tolist()
    [6.0]
    """
    if not isinstance(run, RunData | str | Path):
        raise InputError("Exporting needs a finished run. Pass its folder, or a result.")
    asked, runner = Compare.checked({"models": models}).models, Runner(jobs, progress)
    record = run if isinstance(run, RunData) else load(run)
    if out is not None:
        _check_free([Path(out)], input_files(record.study) if record.study else (), force)
    exported = Export(export_run(record, asked, runner))
    if out is not None:
        exported.save(out, force=force)
    return exported


def load_export(file: str | Path) -> Export:
    """Open an exported predictor. It needs neither its run nor the training data.

    Parameters
    ----------
    file : str or Path
        A file that `export` wrote.

    Returns
    -------
    Export
        The predictor, with its score and its equation.
    """
    return Export(export_file.read(Path(file)))


def _check_free(files: Iterable[Path], inputs: Iterable[Path], force: bool) -> None:
    guard.check_outputs(files := list(files), inputs)
    for file in files:
        if file.is_dir():
            raise InputError(f"{file} is a folder. Give a file, such as {file / 'model.json'}.")
        check_replaceable(file, force)
