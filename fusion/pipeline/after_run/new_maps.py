"""Writes the evidence maps of new samples into a folder beside their predictions."""

from pathlib import Path
from typing import Protocol, cast

from pandas import DataFrame
from xarray import DataArray

from fusion.errors import Stopped
from fusion.features.extraction.settings.recipe import ImageSource
from fusion.interfaces import Analysis, Findings
from fusion.prediction.evidence.of_new import new_evidence
from fusion.prediction.evidence.patch_evidence import PatchEvidence
from fusion.prediction.refit import Scorer
from fusion.registry import create, defaults
from fusion.report.drawing.render_exhibits import describe_error, render_exhibits
from fusion.results.folder import write_explanations, write_files
from fusion.results.side_folder import filling, folder_beside, free_folder
from fusion.storage import guard
from fusion.tasks import Runner


class MapsNewSamples(Protocol):
    """The analysis behind the evidence maps of `fusion.predict`."""

    def map_new_samples(self, evidence: PatchEvidence) -> Findings:
        """Return the maps as exhibits, and as files whose paths name no folder."""


def maps_folder(evidence: bool | str | Path, out: str | Path | None) -> Path | None:
    """Return where the maps are wanted, if anywhere."""
    if isinstance(evidence, str | Path):
        guard.check_writable(Path(evidence))
        return Path(evidence).resolve() if Path(evidence).name in ("", "..") else Path(evidence)
    if not evidence or out is None:
        return None
    return folder_beside(Path(out), "evidence")


def write_maps(
    fitted: Scorer,
    table: DataArray,
    calls: DataFrame,
    images: ImageSource,
    runner: Runner,
    folder: Path,
    force: bool,
) -> None:
    """Map the samples that got a call, and say so in `calls.attrs`. A failure leaves a note."""
    try:
        called = calls["prediction"].notna().to_numpy()
        if evidence := new_evidence(fitted, table, called, images, runner):
            analysis = cast(MapsNewSamples, create(Analysis, defaults("evidence")[0]))
            findings = analysis.map_new_samples(evidence)
            with filling(folder := free_folder(folder, force), "fusion predict") as stage:
                write_explanations(render_exhibits(findings.exhibits), stage, within=".")
                write_files(findings.files, stage)
            calls.attrs["evidence"] = str(folder)
            calls.attrs["notes"] += findings.notes
    except Stopped:
        raise
    except Exception as error:
        note = (
            f"The evidence maps failed; the predictions are not affected. {describe_error(error)}"
        )
        calls.attrs["notes"].append(note)
