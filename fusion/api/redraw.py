"""Draws a stored run's report again."""

from pathlib import Path

from fusion.results import folder as run_folder
from fusion.results import information, robustness
from fusion.results.record import RunData
from fusion.tasks.failures import blaming_plugins


@blaming_plugins()
def redraw(run: str | Path) -> Path:
    """Write a stored run's `report.html` and figures again.

    Nothing is fitted, and the images are not needed. A file that was edited stays as it is.

    Parameters
    ----------
    run : str or Path
        The run folder.

    Returns
    -------
    Path
        The report's path.
    """
    from fusion.report import page
    from fusion.report import robustness as robustness_page
    from fusion.report.information import page as information_page  # matplotlib is slow to import.

    folder = Path(run)
    summary = run_folder.opened(folder)[0]
    stored: information.InformationResult | robustness.RobustnessResult | RunData
    if run_folder.informs(summary):
        stored = information.read(folder)
    elif run_folder.measures_robustness(summary):
        stored = robustness.read(folder)
    else:
        stored = run_folder.read(folder)

    def draw(stage: Path) -> None:
        run_folder.write_explanations(stored.explanations, stage)
        if isinstance(stored, information.InformationResult):
            information_page.write_report(stored, stage)
        elif isinstance(stored, robustness.RobustnessResult):
            robustness_page.write_report(stored, stage)
        else:
            run_folder.write_files(stored.files, stage)
            page.write_report(run_folder.shareable(stored), stage)

    run_folder.redraw(folder, draw)
    if "information" in stored.explanations and (folder / "information").is_dir():
        redraw(folder / "information")
    return folder / "report.html"
