"""A pytest plugin that decides which kind of key a test's stacks get.

Deriving a key from a passphrase takes each command up to a second, by design. So stacks get an age key, unless the
test is marked `passphrase`: it is about passphrases, or shares a stack with Pulumi.
"""

from pathlib import Path

IDENTITY = Path(__file__).parent / "keys/samples/age-v1/identity.txt"
RECIPIENT = "age1quysn5ak7mvk44yl4c3v4akvvckydcjvtev9799q7dy06y09tpnqcvczz4"
is_wanted = False


def variables():
    return {} if is_wanted else {"PURLIN_SECRETS_PROVIDER": f"age://{RECIPIENT}", "PURLIN_AGE_KEY_FILE": str(IDENTITY)}


def pytest_configure(config):
    config.addinivalue_line("markers", "passphrase: its stacks' keys come from a passphrase")


def pytest_runtest_protocol(item):
    global is_wanted
    is_wanted = item.get_closest_marker("passphrase") is not None or item.path.parent.name == "keys"
