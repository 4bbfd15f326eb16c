"""How risks become risk groups and survival, from the held-out risks of training subjects.

A Cox model with the risk as its one covariate gives a slope, and Breslow's estimate gives the
cumulative hazard of a subject at the cut, which is the median risk. A *rule* is an array of two
columns. Its first row is the slope and the cut. Each other row is a time and that hazard.
"""

import numpy as np

from fusion.interfaces import Floats, Mask

STEPS = 40
"""The hazard is kept at so many even steps up to the horizon, and as many from there on."""
PENALTY = 0.25
"""A prior with an SD of 2 on the log hazard ratio per SD of risk keeps every slope finite."""


class _RiskSets:
    """The subjects in the order of their durations, with who is still at risk at each event.

    Unlike the functions of `fusion.hazards`, it serves all the candidates of a search at once.
    """

    def __init__(self, truth: Floats, weight: Floats) -> None:
        self.order = np.argsort(truth[:, 0], kind="stable")
        self.durations, events = truth[self.order].T
        self.weight, self.had_event = weight[self.order], np.flatnonzero(events)
        self.event_weights = self.weight[self.had_event]
        self._first = self.durations.searchsorted(self.durations[self.had_event])

    def sums(self, values: Floats) -> Floats:
        """Sum sorted (..., subjects) values over those at risk at each event."""
        return np.asarray((values * self.weight)[..., ::-1].cumsum(axis=-1)[..., -1 - self._first])

    def cumulative_hazard(self, ratios: Floats, times: Floats) -> Floats:
        """Return Breslow's estimate at `times`, from the sorted subjects' hazard `ratios`."""
        steps = np.insert((self.event_weights / self.sums(ratios)).cumsum(axis=-1), 0, 0, axis=-1)
        return steps[..., self.durations[self.had_event].searchsorted(times, "right")]


def fit_risk_rules(
    truth: Floats, risks: Floats, weight: Floats, horizon: float, trusted: float = 1
) -> Floats:
    """Return each candidate's rule, from (candidates, units) risks less their prior.

    The `weight` of one subject's units sums to 1. The slopes are multiplied by `trusted`.
    """
    sets = _RiskSets(truth, weight)
    cuts = np.median(risks, axis=1, keepdims=True)
    spread = risks.std(axis=1, keepdims=True)
    spread[spread < 1e-9] = np.inf
    scores = ((risks - cuts) / spread)[:, sets.order]
    slopes = trusted * _fit_slopes(sets, scores)
    times = _kept_times(truth[truth[:, 1] == 1, 0], horizon, truth[:, 0].max())
    rules = np.empty((len(risks), 1 + len(times), 2))
    rules[:, 0], rules[:, 1:, 0] = np.hstack([slopes / spread, cuts]), times
    rules[:, 1:, 1] = sets.cumulative_hazard(np.exp(slopes * scores), times)
    return rules


def _kept_times(events: Floats, horizon: float, last: float) -> Floats:
    """Return the times at which the hazard is kept.

    Where events are recorded in whole years, or at visits every six months, the hazard jumps at
    those times. A step is moved back onto each, or else survival there would miss part of the jump.
    """
    later = np.linspace(horizon, max(horizon, last), STEPS + 1)
    times = np.concatenate([horizon * np.arange(STEPS) / STEPS, later])
    hundredths = (100 * events).round()
    if 0 < hundredths.max(initial=0) < 2**53 and np.allclose(hundredths, 100 * events, 0, 1e-6):
        tick = np.gcd.reduce(hundredths.astype(np.int64))
        jumps = (100 * times + 1e-6) // tick * tick / 100
        moves = jumps > np.append(0, times[:-1])
        moves[[STEPS, -1]] = False
        times = np.where(moves, jumps, times)
    return times


def log_hazards(risks: Floats, rules: Floats) -> Floats:
    """Return the log hazard ratio of (..., units) risks against a subject at the cut."""
    return np.asarray(rules[..., :1, 0] * (risks - rules[..., :1, 1]))


def is_high(risks: Floats, rule: Floats) -> Mask:
    """Return whether each risk lies above the cut."""
    return np.asarray((risks - rule[0, 1]).round(12) > 0)


def survival_at(risks: Floats, rules: Floats, times: Floats) -> Floats:
    """Return survival as (candidates, units, times). It stays level after the last follow-up."""
    hazards = np.array([np.interp(times, *rule[1:].T) for rule in rules])
    ratios = np.exp(log_hazards(risks, rules).clip(max=50))
    return np.asarray(np.exp(-ratios[:, :, None] * hazards[:, None]))


def last_time(rule: Floats) -> float:
    """Return the longest follow-up that a rule has seen."""
    return float(rule[-1, 0])


def _fit_slopes(sets: _RiskSets, scores: Floats) -> Floats:
    """Maximise all candidates' partial likelihoods at once, with no slope below 0."""
    slopes, observed = np.zeros(len(scores)), scores[:, sets.had_event] @ sets.event_weights
    low, high = np.zeros(len(scores)), 200 / np.maximum(np.abs(scores).max(axis=1), 1)
    for _ in range(60):
        ratios = np.exp(slopes[:, None] * scores)
        total, first, second = sets.sums(np.array([ratios, ratios * scores, ratios * scores**2]))
        means = first / total
        gradient = observed - means @ sets.event_weights - PENALTY * slopes
        curvature = (second / total - means**2) @ sets.event_weights + PENALTY
        low, high = np.where(gradient > 0, slopes, low), np.where(gradient > 0, high, slopes)
        # A step of Newton's that leaves the bracket gives way to bisection.
        newton = slopes + gradient / curvature
        before = slopes
        slopes = np.where((low <= newton) & (newton <= high), newton, (low + high) / 2)
        if not (np.abs(slopes - before) > 1e-7).any():
            break
    return slopes[:, None]
