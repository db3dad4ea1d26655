from trigone.io import read_cell_table


def test_absolute_positions_are_preferred_to_those_within_a_tile(tmp_path):
    (path := tmp_path / "cells.csv").write_text("X,Y,Absolute X,Absolute Y,CD8\n5,6,5,6,1.5\n5,6,1005,6,7.5\n")
    table = read_cell_table(path, mpp=0.5)
    assert table.cells["x_um"].tolist() == [2.5, 502.5] and list(table.intensities) == ["CD8"]
