"""Calibration: turns raw scores into log-odds, by Platt scaling on held-out labels that may be wrong."""

from dataclasses import dataclass

import numpy as np

from nbdesk.core.arrays import HAM, SPAM, Floats, Ints, Mask, apply_sigmoid

# The priors keep the fit finite when a few labels are separated perfectly: a gamma prior on the slope,
# with this mode and strength, and a normal prior on the shift. The values were chosen by trial.
_USUAL_SLOPE, _BELIEF_IN_SLOPE, _SHIFT_SPREAD = 10.0, 2.0, 1.5
_USUAL_NOISE, _BELIEF_IN_NOISE = np.array([0.02, 0.01, 0.1]), 20.0
"""The prior, worth 20 labels, on the rates of: slips, ham weakly labelled spam, spam weakly labelled ham."""
_MOST_NOISE = np.array([0.1, 0.2, 0.7])
"""Without a limit, noise could explain every label, and the labels would say nothing."""
_TRUSTING_STEPS, _MOST_STEPS = 3, 100
"""The first steps take every label as right, so that EM starts near the answer."""
_HALF_SURE_AT = 2.5
"""With this many labels in the smaller class, scores are halved. Chosen by trial."""
_FIRST_SLOPE, _LAST_SLOPE, _LAST_FROM = 5.0, 20.0, 190
"""The steepest slope, with no answers and from so many. In trials with slips, more lost wanted mail."""
_MOST_CORRECTION = 4.0
"""Labels that the model cannot predict must leave it unsure, however they were picked."""


@dataclass(frozen=True, slots=True)
class Calibration:
    """log-odds = slope x score + shift. The slope is always positive."""

    slope: float
    shift: float
    slip_rate: float
    """The share of firm labels that are wrong."""
    weak_evidence: Floats
    """(2,): the log-likelihood ratio, for spam, of a weak label of each class."""


def calibrate(scores: Floats, classes: Ints, weights: Floats, weak: Mask) -> Calibration:
    """A logistic regression that learns the rates of label noise as well, by EM. Arrays are (labelled,)."""
    inputs, signs = np.stack([scores, np.ones(len(scores))]), 2.0 * classes - 1
    line, noise = np.array([_USUAL_SLOPE / 2, 0.0]), _USUAL_NOISE
    kinds = weights * np.stack([~weak, weak & (classes == SPAM), weak & (classes == HAM)])
    spam: Floats = classes.astype(np.float64)
    for turn in range(_MOST_STEPS):
        slips, lost, missed = noise
        weak_evidence = np.log([missed / (1 - lost), (1 - missed) / lost])
        if turn >= _TRUSTING_STEPS:
            evidence = np.where(weak, weak_evidence[classes], signs * np.log(1 / slips - 1))
            spam = apply_sigmoid(line @ inputs + evidence)
            wrong = kinds @ np.abs(spam - classes) + _USUAL_NOISE * _BELIEF_IN_NOISE
            among = np.array([kinds[0].sum(), weights @ (1 - spam), weights @ spam]) + _BELIEF_IN_NOISE
            noise = np.minimum(wrong / among, _MOST_NOISE)
        step = _newton_step(line, inputs, spam, weights)
        line -= step
        if turn > _TRUSTING_STEPS and np.abs(step).max() < 1e-3:
            break
    return Calibration(float(line[0]), float(line[1]), float(noise[0]), weak_evidence)


def _newton_step(line: Floats, inputs: Floats, targets: Floats, weights: Floats) -> Floats:
    slope, shift = line
    chances = apply_sigmoid(line @ inputs)
    gradient = inputs @ (weights * (chances - targets))
    gradient += [_BELIEF_IN_SLOPE * (1 / _USUAL_SLOPE - 1 / slope), shift / _SHIFT_SPREAD**2]
    curvature = (inputs * (weights * chances * (1 - chances))) @ inputs.T
    curvature += np.diag([_BELIEF_IN_SLOPE / slope**2, 1 / _SHIFT_SPREAD**2])
    step = np.linalg.solve(curvature, gradient)
    # A full step can overshoot while the line is still far off.
    return np.asarray(step / max(1.0, 2 * abs(step[0]) / slope, abs(step[1])))


def chance_of_slip(held_out: Floats, classes: Ints, slip_rate: float) -> Floats:
    """The chance that each label is wrong, given its held-out log-odds, by Bayes' rule."""
    return apply_sigmoid((1 - 2.0 * classes) * held_out - np.log(1 / slip_rate - 1))


def shrinkage(classes: Ints, weights: Floats) -> float:
    """A factor below 1 that keeps a model unsure while one class has few labels."""
    fewest = min(float(weights[classes == each].sum()) for each in (HAM, SPAM))
    return fewest / (fewest + _HALF_SURE_AT)


def selection_correction(slope: float, labels: float, held_out: Floats, unlabelled: Floats) -> float:
    """The slope to use in place of the fitted one, given the number of labels and the raw scores.

    Uncertainty sampling picks messages near the boundary, so a slope fitted on them says little about the
    rest, and swings from round to round. The nearer the labels lie than other mail does, the further it is
    moved towards the slope that so many answers usually justify, which it never exceeds.
    """
    usual = _FIRST_SLOPE + (_LAST_SLOPE - _FIRST_SLOPE) * min(labels / _LAST_FROM, 1) ** 3
    slope = min(slope, usual)
    if len(held_out) < 2 or len(unlabelled) < len(held_out):
        return float(slope)
    # Held-out scores are about a tenth smaller anyway. From a ratio of 3, the labels are all hard cases.
    ratio = np.median(np.abs(unlabelled)) / max(1.1 * float(np.median(np.abs(held_out))), 1e-6)
    return float(slope * min(usual / slope, _MOST_CORRECTION) ** (np.log(np.clip(ratio, 1, 3)) / np.log(3)))
