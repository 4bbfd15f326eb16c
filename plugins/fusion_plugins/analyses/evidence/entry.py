"""The entry of the evidence maps, and what it says of them."""

from pydantic import Field

from fusion import Analysis, Findings, PatchEvidence, ReportSection, RunView

FOLDER = "evidence"
MOST_NEW_SAMPLES = 24
"""How many new samples are drawn. Every one gets its files."""


class EvidenceMaps(Analysis):
    """Draws what each tile, sector or object says of the outcome over its image.

    Every patch is scored by models that never saw its subject. The run folder gets a TIFF for
    Fiji and a GeoJSON file for QuPath for each sample, and a table of all patches.
    """

    samples: int = Field(default=4, ge=1, le=48)
    """How many samples the report shows, with at least one of each class. All get their files."""

    def analyse(self, run: RunView) -> Findings:
        if not (evidence := run.patch_evidence()):
            return Findings()
        # matplotlib is slow to import.
        from fusion_plugins.analyses.evidence.atlas import TABLE, make_atlas, typical_samples

        atlas = make_atlas(evidence, typical_samples(evidence, self.samples))
        section = ReportSection("evidence", "Where the evidence lies", exploring=True)
        if doubt := _doubt(run.summary["p_value"]):
            section = section.text(doubt)
        scored = "of the test set " if run.data.is_external.any() else ""
        section = section.text(
            f"Each patch {scored}was scored by models that never saw its subject. Its **evidence** "
            f"is that score, scaled by how well its {run.view_noun} predicts in the cohort. "
            "It says how far "
            "the patch alone moves the expected outcome, in standard deviations of the outcome: "
            "between two equally large classes, 1 or more is certainty. **Fused** is "
            f"the model that each split picked, which drew on {', '.join(evidence.fused)}. "
            "The samples shown are evenly spaced by their mean score, and are not the clearest."
        )
        for exhibit in (*atlas.maps, *atlas.gallery):
            section = section.exhibit(exhibit)
        if not atlas.gallery:
            section = section.text("No patch speaks clearly for anything, so none is shown.")
        section = section.note(
            "Features of a whole sample, such as its shape or a clinical value, have no place and "
            f"are left out. The folder `{FOLDER}` has each sample's map as a TIFF for Fiji and as "
            f"GeoJSON for QuPath, and `{TABLE}` with every patch. They hold the evidence and the "
            f"plain scores. {_unplaced(atlas.without_files)}"
        )
        files = {f"{FOLDER}/{name}": file for name, file in atlas.files.items()}
        return Findings(sections=[section], files=files)

    def map_new_samples(self, evidence: PatchEvidence) -> Findings:
        from fusion_plugins.analyses.evidence.atlas import make_atlas

        atlas = make_atlas(evidence, range(min(len(evidence.samples), MOST_NEW_SAMPLES)))
        notes = [_unplaced(atlas.without_files)] if atlas.without_files else []
        if not evidence.is_calibrated:
            notes.append(
                "This predictor holds no training patches, so the evidence maps score each patch "
                "as if it were a whole sample. They have no single views, and may overstate."
            )
        return Findings(exhibits=[*atlas.maps, *atlas.gallery], files=atlas.files, notes=notes)


def _doubt(p_value: float | None) -> str:
    if p_value is None:
        return "**This run was not tested against chance**, so a pattern below may be noise."
    if p_value > 0.05:
        return (
            f"**This run found nothing beyond chance (p = {p_value:.2g})**, so the colours "
            "below are faded, and may be noise. The files also hold the plain held-out scores, "
            "which are not faded."
        )
    return ""


def _unplaced(samples: int) -> str:
    if not samples:
        return ""
    return (
        f"For {samples:,} of the samples there is no TIFF or GeoJSON, because their patches lie on "
        "a grid that no file has, such as a projection from the side."
    )
