"""The steps that workers run to fit a risk model or to predict with it."""
