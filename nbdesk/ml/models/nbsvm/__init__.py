"""The default model: NB-SVM with self-training, calibrated on held-out labels."""
