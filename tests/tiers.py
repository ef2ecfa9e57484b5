"""A pytest plugin that sorts each case into the CI tier or the long one.

`dev/test` leaves out the cases that are marked `long`, and `dev/test --all` runs them too. A case gets the mark from
its test, from `ci_cases`, or from a parameter that only repeats it on one more backend or protocol.
"""

from fnmatch import fnmatchcase

import pytest

OTHER_STORES = {"azure", "gcs", "postgres", "server", "server-on-postgres"}
LONG_PARAMETERS = {"database": {"postgres"}, "either": {5}, "team": OTHER_STORES, "remote": OTHER_STORES}


def pytest_configure(config):
    config.addinivalue_line("markers", "long: only `dev/test --all` runs it")
    config.addinivalue_line("markers", "ci_cases(*patterns): only the cases whose ids match are in the CI tier")


def is_long(item):
    if not hasattr(item, "callspec"):
        return False
    if chosen := item.get_closest_marker("ci_cases"):
        return not any(fnmatchcase(item.callspec.id, pattern) for pattern in chosen.args)
    parameters = item.callspec.params
    return any(parameters.get(name) in values for name, values in LONG_PARAMETERS.items())


@pytest.hookimpl(wrapper=True)
def pytest_pycollect_makeitem():
    """It sees all the cases of one test at once, so a renamed case cannot drop out of CI unnoticed."""
    items = yield
    if not isinstance(items, list) or not items:
        return items
    if chosen := items[0].get_closest_marker("ci_cases"):
        for pattern in chosen.args:
            assert any(fnmatchcase(item.callspec.id, pattern) for item in items), f"no case matches {pattern}"
    for item in items:
        if is_long(item):
            item.add_marker("long")
    return items
