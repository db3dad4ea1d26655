"""Cached steps, and the workers that run them."""
