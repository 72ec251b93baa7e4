import pytest

import recproof as rp


@pytest.fixture(scope="package")
def purchases():
    """A generated shop without views, in which no item trivially follows itself."""
    return rp.simulate(users=600, items=300, events=12_000, funnel=False, repeats=0, seed=2)
