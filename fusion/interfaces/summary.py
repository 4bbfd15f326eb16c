"""The types of `summary.json`. docs/reference/run-folder.md describes each key.

At run time these are plain dictionaries. A number that is undefined or was not computed is None.
"""

from typing import Any, Literal, NotRequired, TypedDict


class Score(TypedDict):
    """A score or a difference of scores, with its 95% interval."""

    value: float | None
    low: float | None
    high: float | None


class CandidateName(TypedDict):
    """The parts of a candidate, by name."""

    views: list[str]
    features: str
    strategy: str
    model: str


class ScoredCandidate(CandidateName, Score):
    """A candidate with its cross-validated score."""


class PricedCandidate(ScoredCandidate):
    cost: float


class FailedCandidate(CandidateName):
    reason: str


class ViewDifference(Score):
    """The paired difference between two views. A positive value favours the first."""

    views: list[str]


class HazardRatio(Score):
    """A hazard ratio with its 95% interval, and the two-sided p-value against a ratio of 1."""

    p_value: float | None


class HazardRatios(TypedDict):
    """The high-risk against the low-risk group, and the ratio per standard deviation of risk."""

    groups: HazardRatio
    per_sd: HazardRatio


class Calls(TypedDict):
    """How classes are called. Of more than two, there is no one `cut`."""

    cut: float | None


class Youden(TypedDict):
    """A second threshold, which runs of release 0.2.0 reported beside their calls at 0.5."""

    threshold: float | None
    metrics: dict[str, Score]


class Claim(TypedDict):
    """A p-value by itself, and corrected for the number of claims."""

    p_value: float
    corrected: float


class ViewClaims(TypedDict):
    view: str
    adds: Claim
    others_add: Claim


class DirectTests(TypedDict):
    """Whether each view adds information to the others, and they to it."""

    p_value: float
    subjects: int
    smallest_p: float
    views: list[ViewClaims]


class ViewClaim(Claim):
    view: str


class SideBySide(TypedDict):
    """The nested scores of the reference alone, of the other views, and of both."""

    reference: Score
    others: Score
    both: Score


class Reference(TypedDict):
    """What the other views add to those that are had anyway."""

    views: list[str]
    other_views: list[str]
    imaging: bool
    scores: dict[str, SideBySide] | None
    gain: Score | None
    verdict: Literal["helps", "no useful gain", "this cohort cannot tell"] | None
    useful_gain: float | None
    p_value: float | None
    smallest_p: float | None
    left_out: int
    adds: list[ViewClaim]


class FewerViews(TypedDict):
    possible_gain: float | None
    enough: bool


class PermutationTest(TypedDict):
    statistic: float | None
    labellings: int
    complete: bool
    smallest_p: float
    strategies: list[str]
    models: list[str]
    refitted: bool
    covers_best: bool


class ViewPair(TypedDict):
    views: list[str]
    synergy: float | None
    redundancy: float | None


class Contributions(TypedDict):
    features: str
    strategy: str
    model: str
    chance: float | None
    exact: bool
    shapley: dict[str, float | None]
    pairs: list[ViewPair]


class SelectedFeature(TypedDict):
    feature: str
    view: str
    share: float


class Selection(TypedDict):
    candidate: CandidateName
    selector: str
    keep: int | None
    cleansed: bool
    offered: int
    splits: int
    stability: float | None
    by_selector: dict[str, float | None]
    selected: list[SelectedFeature]


class SiteScore(TypedDict):
    site: str
    subjects: dict[str, int]
    value: float | None


class Sites(TypedDict):
    table: list[SiteScore]
    within_site: float | None
    harmonised: bool


class MissingView(TypedDict):
    view: str
    subjects: dict[str, int]
    p_value: float | None
    follows_label: bool | None


class AcquisitionDescriptor(TypedDict):
    """A property of the acquisition that varies, and how it relates to the label."""

    name: str
    p_value: float
    follows_label: bool
    by_class: dict[str, str]


class Confounding(TypedDict):
    """Whether the acquisition of some subjects follows their labels."""

    status: Literal["uniform", "unrelated", "adjusted", "inseparable"]
    causes: list[str]
    descriptors: list[AcquisitionDescriptor]


class Acquisition(Score, Confounding):
    """What the acquisition alone scores, and how the run allowed for it."""

    scored_within: list[str]
    shuffled_within: list[str]
    unadjusted: float | None
    test_set: Confounding | None


class SimpleMeasure(Score):
    """One simple measure with its own held-out score."""

    name: str
    picked: float
    caution: str


class Simple(Score):
    """The score of the simple measure that each split chose, and the features' gain over it."""

    leader: str
    gain: Score | None
    verdict: Literal["beaten", "not beaten", "this cohort cannot tell"] | None
    measures: list[SimpleMeasure]


class Baseline(TypedDict):
    name: str
    caution: str
    score: Score
    gain: Score | None


class JoinedTable(TypedDict):
    """How one further table, or one sheet of a workbook, was joined to the manifest."""

    name: str
    joined_by: list[str]
    """Its columns that were matched. There are none if its rows were taken in order."""
    matched: int
    """How many of the manifest's subjects it has a row for."""
    not_in_table: list[str]
    """The manifest's other subjects. Of a subject that it has only in part, the other samples."""
    not_in_manifest: list[str]
    """The names of its rows that match nothing."""


class Exclusion(TypedDict):
    subject: str
    sample: str
    view: str
    reason: str


class Summary(TypedDict):
    """The findings of a comparison, as `result.summary` and `summary.json` hold them.

    It is a plain dictionary whose keys come in this order. An analysis from another package adds
    its values under ``["analyses"][NAME]``. docs/reference/run-folder.md describes each key.
    """

    format: int
    version: str
    subjects: int
    test_subjects: int
    task: str
    classes: dict[str, int]
    ordered: bool
    positive: str | None
    horizon: float | None
    unit: str | None
    events: int | None
    hazard_ratios: HazardRatios | None
    views: list[str]
    metric: str
    higher_is_better: bool
    best: CandidateName
    kept_all_views: bool
    tied: list[list[str]] | None
    estimate: Score | None
    blend: Score | None
    fusion_gain: Score | None
    fusion_verdict: Literal["helps", "no useful gain", "this cohort cannot tell"] | None
    useful_gain: float | None
    metrics: dict[str, Score] | None
    picked: dict[str, float] | None
    alone: dict[str, Score] | None
    differences: list[ViewDifference] | None
    added_value: DirectTests | None
    calls: Calls | None
    youden: Youden | None
    p_value: float | None
    permutation: PermutationTest | None
    smallest_sufficient: ScoredCandidate
    fewer_views: FewerViews | None
    best_by_size: list[ScoredCandidate]
    best_by_budget: list[PricedCandidate]
    contributions: Contributions | None
    paths: list[list[ScoredCandidate]]
    failed: list[FailedCandidate]
    selection: Selection | None
    sites: Sites | None
    scheme: str
    splits: int
    repeats: int
    search: str
    candidates: int
    level: str
    seed: int
    reference: Reference | None
    samples: int
    rows: int
    missing: list[MissingView]
    acquisition: Acquisition | None
    split_by_patch: float | None
    simple: Simple | None
    baseline: Baseline | None
    covariates: dict[str, Any] | None
    robustness: dict[str, Any] | None
    fused_views: dict[str, list[str]]
    title: str
    outcome_columns: list[str]
    tables: list[JoinedTable]
    excluded: list[Exclusion]
    notes: list[str]
    analyses: NotRequired[dict[str, dict[str, Any]]]
