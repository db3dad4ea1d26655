"""Help with labelling slides: outlines from clicks, and the tiles to label next."""
