"""Devices, model folders, the training loop and batched inference."""
