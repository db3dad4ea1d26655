"""The framework that every kind of model shares: inputs, fitting, cross-validation, calibration and storage."""
