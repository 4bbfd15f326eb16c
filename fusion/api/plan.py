"""Plans the size of a study from a pilot."""

from numbers import Real
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import TYPE_CHECKING

from fusion.analysis.planning.size_plan import PlanData
from fusion.api.result import load
from fusion.errors import InputError, listed
from fusion.pipeline.after_run.pilot import plan_from
from fusion.report.planning.wording import answers, as_text
from fusion.results.ownership import check_not_of_run
from fusion.results.record import RunData
from fusion.storage import guard, write_csv
from fusion.tasks import Progress, Runner
from fusion.tasks.failures import blaming_plugins

if TYPE_CHECKING:
    from matplotlib.figure import Figure

TABLES = ("questions", "by_size", "learning_curve")
FILES = ("plan.txt", "plan.png", "plan.svg", *(f"{name}.csv" for name in TABLES))


class SizePlan(PlanData):
    """How many subjects a study needs, as far as its pilot can tell. `plan` returns one.

    Printing it gives the answers in words.

    Attributes
    ----------
    questions : DataFrame
        Each `question`, its `kind`, whether the pilot has `settled` it, and the `subjects` that a
        new cohort needs, with a 90% range from `low` to `high`. An unbounded number is infinite.
    by_size : DataFrame
        For several numbers of `subjects`, the `interval_width` of the estimate, and the power for
        each open question.
    learning_curve : DataFrame
        The held-out `value` of some `views`, from `low` to `high`, by `training_subjects`.
    obstacle : str
        Why more subjects of the same kind would settle nothing, or "" if they might.
    """

    def figure(self) -> "Figure":
        """Draw the learning curve, and the subjects that each open question needs.

        Returns
        -------
        matplotlib.figure.Figure
        """
        from fusion.report.drawing.style import to_figure  # matplotlib is slow to import.
        from fusion.report.planning.figure import draw_plan

        if not (draw := draw_plan(self)):
            raise InputError(f"There is no curve and no open question. {self.obstacle}".strip())
        return to_figure(draw)

    def save(self, folder: str | Path, *, force: bool = False) -> None:
        """Write the answers, the tables and the figure.

        Parameters
        ----------
        folder : str or Path
            Where to write.
        force : bool
            Whether to take the place of files of the same names, which are then kept under others.
        """
        from fusion.report.drawing.style import to_files
        from fusion.report.planning.figure import draw_plan

        _check_free(folder := Path(folder), force)
        with guard.writing(folder):
            folder.mkdir(parents=True, exist_ok=True)
        with guard.writing(folder), TemporaryDirectory(prefix=".unfinished-", dir=folder) as place:
            (stage := Path(place)).joinpath("plan.txt").write_text(as_text(self), "utf-8")
            for name in TABLES:
                write_csv(getattr(self, name), stage / f"{name}.csv")
            if draw := draw_plan(self):
                for kind, picture in zip(("png", "svg"), to_files(draw), strict=True):
                    (stage / f"plan.{kind}").write_bytes(picture)
            written = [name for name in FILES if (stage / name).exists()]
            for name in FILES:  # An earlier figure must not pass for this plan's.
                if name not in written and (folder / name).exists():
                    guard.set_aside(folder / name)
            with guard.keeping(folder / name for name in written):
                for name in written:
                    (stage / name).replace(folder / name)

    def __repr__(self) -> str:
        lines = [f"{question}: {answer}" for question, answer in answers(self)]
        return "\n".join([*lines, *(f"Note: {note}" for note in self.notes)])


@blaming_plugins()
def plan(
    run: RunData | str | Path,
    *,
    power: float = 0.8,
    out: str | Path | None = None,
    force: bool = False,
    jobs: int | None = None,
    progress: Progress | None = None,
) -> SizePlan:
    """Find a pilot's learning curve, and how many subjects would settle each open question.

    The images are not needed, and the run is left as it is.

    Parameters
    ----------
    run : Result, str or Path
        The pilot, or its run folder.
    power : float
        The chance of settling a question that the sizes are to give, from 0.5 to 0.99.
    out : str or Path, optional
        A folder for the answers, the tables and the figure.
    force : bool
        Whether to take the place of an earlier plan there. Files that differ are kept.
    jobs : int, optional
        The number of cores to use. By default, all of them.
    progress : callable, optional
        Called with the name of a stage, the steps done and their total.

    Returns
    -------
    SizePlan
        The sizes with their ranges, and the learning curve.

    Examples
    --------
    This simulated pilot is pure noise, so no number of subjects is sure to be enough.

    >>> noise = {"ct": np.random.default_rng(0).normal(size=(24, 3))}
    >>> pilot = fusion.compare(noise, np.arange(24) % 2, subject_per_row=True, repeats=1)
    >>> fusion.plan(pilot, power=0.9).questions[["question", "settled", "high"]]
                 question  settled  high
    0  Better than chance    False   inf
    """
    if not (isinstance(power, Real) and 0.5 <= power <= 0.99):
        raise InputError(f"The power is {power!r}. Give a number from 0.5 to 0.99, such as 0.8.")
    if not isinstance(run, RunData | str | Path):
        raise InputError(
            "A plan needs a finished run. Pass its folder, or what `compare` returned."
        )
    runner = Runner(jobs, progress)
    record = run if isinstance(run, RunData) else load(run)
    if out is not None:
        _check_free(Path(out), force)
    found = SizePlan(**vars(plan_from(record, float(power), runner)))
    if out is not None:
        found.save(out, force=force)
    return found


def _check_free(folder: Path, force: bool) -> None:
    guard.check_writable(folder)
    for name in FILES:
        check_not_of_run(folder / name)
    if not force and (taken := [name for name in FILES if (folder / name).exists()]):
        raise InputError(
            f"{folder} holds {listed(taken)}. Choose another folder, or pass --force (force=True) "
            "to write there. What differs is then kept under another name."
        )
    guard.check_outputs(folder / name for name in FILES)
