"""Errors, units and the few types that cross layers."""
