"""Slides of every format behind one interface, in micrometres and sRGB."""
