"""Multiplex immunofluorescence."""
