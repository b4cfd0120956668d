"""The feature matrix, labels and sampling."""
