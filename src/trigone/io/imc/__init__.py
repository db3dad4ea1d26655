"""Imaging mass cytometry: the instrument's files, panels, and steinbock's folders."""
