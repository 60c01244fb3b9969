import numpy as np
import pytest

from secateur.distributed.bins import Bins


@pytest.mark.parametrize("n_tops", [0, 1, 2, 7, 255, 300])
def test_bins_are_numpys_searchsorted(n_tops):
    tops = np.arange(n_tops) - 1.0
    tops[tops == 0] = -0.0
    values = np.append(np.arange(-4, 2 * n_tops) / 2, [np.nan, -np.nan, 0.0, -0.0, -1.7e308])
    assert (
        Bins([tops]).encode(values[:, None])[:, 0].tolist()
        == np.searchsorted(tops, values).tolist()
    )
