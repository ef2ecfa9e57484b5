from contextlib import ExitStack

import pytest

from .reader import Reader


@pytest.fixture
def reader(request, tmp_path, page, nowhere):
    with ExitStack() as cleanup:
        yield Reader(tmp_path, page, nowhere, cleanup, request.getfixturevalue)
