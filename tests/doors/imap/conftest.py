import shutil

import pytest

from tests.support.feedback import User


@pytest.fixture
def user(dovecot):
    shutil.rmtree(dovecot.maildir(), ignore_errors=True)
    with User(dovecot) as user:
        user.make("Junk")
        yield user
