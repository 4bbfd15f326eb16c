"""Writes beside a table of features what the channels that were found in its cohort stand for."""

from pathlib import Path

from fusion.interfaces.imaging.band_options import FitsBands
from fusion.pipeline.preflight import Preflight
from fusion.pipeline.step_exhibits import modality_exhibits
from fusion.report.drawing.render_exhibits import render_exhibits
from fusion.results.folder import STUDY, write_explanations
from fusion.results.side_folder import filling, folder_beside, free_folder


def write_found_channels(found: Preflight, out: Path, force: bool) -> list[str]:
    """Write the modalities' exhibits and the fitted study beside `out`, and return a note of it.

    Nothing is written unless a modality takes its channels from the cohort.
    """
    recipe, records = found.job.recipe, [each.record for each in found.samples]
    if not (records and any(isinstance(s.modality, FitsBands) for s in recipe.loader.sources)):
        return []
    folder = free_folder(folder_beside(out, "channels"), force)
    with filling(folder, "fusion extract") as stage:
        write_explanations(render_exhibits(modality_exhibits(recipe, records)), stage, within=".")
        (stage / STUDY).write_text(found.study.located().to_toml(folder), encoding="utf-8")
    return [
        f"{folder} shows what the channels stand for. To measure further samples with the same "
        f"channels, name their manifest in its {STUDY} and extract from that."
    ]
