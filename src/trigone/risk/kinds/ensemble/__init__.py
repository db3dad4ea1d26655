"""The `ensemble` kind: four tuned classifiers that vote."""
