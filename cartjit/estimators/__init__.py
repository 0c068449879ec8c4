"""The scikit-learn layer. Nothing else in the package imports scikit-learn at start-up."""
