from types import SimpleNamespace

import numpy as np
import pytest
from scipy.sparse import csr_matrix


@pytest.fixture(scope="session")
def planted():
    """A corpus drawn from known topics, with the given shares or else Dirichlet ones."""

    def draw(texts=400, words=40, k=4, terms=200, alpha=0.3, shares=None, seed=0):
        chance = np.random.default_rng(seed)
        shares = chance.dirichlet(np.full(k, alpha), texts) if shares is None else shares
        topics = chance.dirichlet(np.full(terms, 0.05), shares.shape[1])
        counts = csr_matrix(chance.multinomial(words, shares @ topics))
        return SimpleNamespace(counts=counts, topics=topics, shares=shares)

    return draw
