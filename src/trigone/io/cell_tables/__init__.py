"""Tables of cells that other programs found."""
