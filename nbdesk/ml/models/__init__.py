"""The classifiers, their calibration and label noise."""
