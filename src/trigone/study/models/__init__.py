"""Planning a study's risk models, and predicting with a frozen one."""
