from functools import cache

import pytest

from recproof.report.views import page_of
from tests.report.runs import MAKERS


@cache
def _page(kind):
    return page_of(MAKERS[kind]()).html()


@pytest.fixture(params=MAKERS)
def kind(request):
    if request.param == "tuning":
        pytest.importorskip("optuna")
    return request.param


@pytest.fixture
def run_of():
    return lambda kind: MAKERS[kind]()


@pytest.fixture
def html_of():
    return _page
