"""Query selection and stopping criteria for Review."""
