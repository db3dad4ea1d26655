import numpy as np
import pandas as pd
import pytest

from trigone.simulate.rna import simulate_expression


@pytest.fixture(scope="package")
def levels():
    values = np.random.default_rng(0).normal(size=(60, 2))
    return pd.DataFrame(values, [f"P{number}" for number in range(60)], ["planted", "immune"])


@pytest.fixture(scope="package")
def made(levels):
    return simulate_expression(levels["planted"], levels["immune"], genes=800)
