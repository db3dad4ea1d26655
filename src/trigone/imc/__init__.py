"""Imaging mass cytometry."""
