"""The steps that workers run on an H&E image."""
