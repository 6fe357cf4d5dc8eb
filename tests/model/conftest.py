import pytest

from filterd.mail.read import read
from filterd.model.counts import Counts
from tests.support import mail


@pytest.fixture
def teach():
    def teach(counts, raw, is_spam):
        tokens = counts.tokenize(read(raw).excerpt)
        counts.add(tokens, is_spam, weight := counts.weigh(tokens, is_spam))
        return weight

    return teach


@pytest.fixture
def trained(teach, request):
    counts = Counts(mixed=getattr(request, "param", False))
    for seed in range(30):
        teach(counts, mail.ham(seed), False)
        teach(counts, mail.spam(seed), True)
    return counts
