"""Figures, tables and the page. Nothing here computes a statistic."""
