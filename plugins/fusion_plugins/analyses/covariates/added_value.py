"""Whether the held-out score says anything about the label that the covariates do not."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from scipy.special import chdtrc, ndtr

from fusion import Covariate, Dataset, Floats, Integers, Mask
from fusion.hazards import martingale_residuals
from fusion_plugins.analyses.covariates.coding import model_columns
from fusion_plugins.analyses.covariates.glm import Fit, LinkFamily, fit

LEVEL = 0.05
SPARE_SUBJECTS = 5
"""How many more subjects than parameters a test needs."""
SETTLED = 0.01
"""A deviance below this leaves nothing of the classes to explain."""


def added_value(
    data: Dataset, scores: Floats, scored: Mask, covariates: Sequence[Covariate], inflation: float
) -> dict[str, Any]:
    """Compare the models of the covariates, plus the score, plus their interaction.

    `scores` has a row for each unit. `inflation` is the factor by which their dependence on each
    other's labels widens the variance of a test statistic.
    """
    units = scored & ~np.isnan([each.values for each in covariates]).any(axis=0)
    subject, truth, score = data.subject[data.first_row][units], data.truth[units], scores[units]
    subjects = len(set(subject))
    found: dict[str, Any] = {"covariates": [each.name for each in covariates], "subjects": subjects}
    found |= dict.fromkeys(("model", "plain", "p_value", "p_interaction"))
    if subjects <= SPARE_SUBJECTS:
        return found | {"verdict": "too few subjects"}
    if not data.outcome.can_be_ranked(truth):
        return found | {"verdict": "only one label"}
    family, truth, score = data.outcome.glm_terms(truth, score)
    straight = np.hstack([model_columns(each, units) for each in covariates])
    if not np.ptp(straight, axis=0).any():
        return found | {"verdict": "the covariate does not vary"}

    # A score can follow a bend in the effect of age, or the site, and add nothing of its own.
    site = Covariate("site", data.site[data.first_row].astype(float), ("", *data.site_names))
    curved = np.hstack([model_columns(each, units, curved=True) for each in (*covariates, site)])
    product = score[:, :, None] * straight[:, None, :]
    terms = [product[:, :, :0], score[:, :, None], np.dstack([product, score])]
    null = fit(family, truth, straight[:, :0], terms[0])
    plain, careful = ([fit(family, truth, x, each) for each in terms] for x in (straight, curved))
    per_subject = truth.shape[1] - 1 if family == "logistic" else 1
    # A partial likelihood has a term for each event, and none for a censored subject.
    size, counted = (truth[:, 1].sum(), "events") if family == "cox" else (subjects, "subjects")
    room = [size - each.parameters / per_subject for each in careful]
    if room[1] < SPARE_SUBJECTS:
        return found | {"verdict": f"too few {counted}"}

    inflation *= _design_effect(truth, score, curved, subject, family)
    gain, crossing = (
        _test_likelihood_ratio(careful[at - 1], careful[at], room[at] / size / inflation)
        for at in (1, 2)
    )
    signed = np.sign(careful[1].slope) * np.sqrt(gain["statistic"])
    p_value = float(ndtr(-signed)) if gain["df"] else 1.0
    verdict = "adds value" if p_value <= LEVEL else "not shown"
    if family != "linear" and careful[0].deviance < SETTLED:
        verdict = "the covariates alone separate the labels"
    steps = zip(("covariates", "score", "interaction"), [null, *plain], plain, strict=False)
    return found | {
        "model": family,
        "plain": {
            name: _test_likelihood_ratio(a, b) | {"deviance": b.deviance} for name, a, b in steps
        },
        "p_value": p_value,
        "p_interaction": crossing["p_value"] if room[2] >= SPARE_SUBJECTS else None,
        "verdict": verdict,
    }


def _test_likelihood_ratio(smaller: Fit, larger: Fit, factor: float = 1) -> dict[str, float]:
    """Run the likelihood-ratio test, with its statistic multiplied by `factor`."""
    freedom = larger.parameters - smaller.parameters
    statistic = max(smaller.deviance - larger.deviance, 0) * max(factor, 0)
    p_value = float(chdtrc(freedom, statistic)) if freedom > 0 else 1.0
    return {"statistic": statistic, "df": freedom, "p_value": p_value}


def _design_effect(
    truth: Floats, score: Floats, shared: Floats, subject: Integers, family: LinkFamily
) -> float:
    """Return the design effect of several samples from one subject. It is 1 if each has one."""
    if family == "ordinal":
        truth = truth @ np.arange(truth.shape[1])[:, None]
    if family == "cox":
        truth = martingale_residuals(truth)[:, None]
    design = np.column_stack([np.ones(len(truth)), shared])
    left = [each - design @ np.linalg.lstsq(design, each)[0] for each in (truth, score)]
    evidence = (left[0] * left[1]).sum(axis=1)
    evidence -= evidence.mean()
    return max(1, float(np.sum(np.bincount(subject, evidence) ** 2) / (evidence @ evidence or 1)))
