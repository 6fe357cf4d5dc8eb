import hashlib
import math
import random

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from filterd.mail.excerpt import Excerpt
from filterd.mail.read import read
from filterd.model.calibration import Calibration
from filterd.model.counts import SIZE, Counts
from filterd.model.fit import Fit
from filterd.model.tuning import READY
from filterd.values import UNIT
from tests.support.mail import HAM_WORDS, SPAM_WORDS, ham, message, spam

SAMPLE = Excerpt(
    b"from: Ann <ann@example.org>\nreply-to: <x@example.net>\nsubject: Tea",
    "Tea at 4, Café Ёж? 明天见 $5".encode(),
    99,
    2,
)


def evidence(counts, raw):
    return counts.evidence(counts.tokenize(read(raw).excerpt))


def score(counts, raw):
    return counts.calibrate(evidence(counts, raw))[1]


@pytest.mark.parametrize(("tokenizer", "digest"), [("6", "0c98340f06841b57"), ("6+mixed", "e03eb7e4eff7e089")])
def test_the_counts_of_a_tokenizer_never_change(tokenizer, digest):
    """If this fails, old snapshots no longer fit: change TOKENIZER, and then the digests."""
    counts = Counts(mixed="mixed" in tokenizer)
    counts.add(counts.tokenize(SAMPLE), True, 700)
    counts.add(counts.tokenize(Excerpt(b"", b"word " * 2000 + b"end")), False, 20)
    counts.add(counts.tokenize(Excerpt(b"", b"old news")), False, 19)
    assert (counts.tokenizer, hashlib.sha256(counts.buffer).hexdigest()[:16]) == (tokenizer, digest)


@pytest.mark.parametrize("mixed", [False, True])
def test_counts_are_exactly_the_sum_of_the_live_reports_in_any_order(mixed):
    chance, one, other = random.Random(1), Counts(mixed=mixed), Counts(mixed=mixed)
    reports = [(one.tokenize(read(ham(n % 30)).excerpt), n % 3 == 0, chance.randint(1, UNIT)) for n in range(60)]
    for report in reports:
        one.add(*report)
    for report in reports[20:]:
        one.subtract(*report)
    for report in chance.sample(reports[:20], 20):
        other.add(*report)
    assert bytes(one.buffer) == bytes(other.buffer)
    assert one.reports == (13, 7)
    for report in reports[:20]:
        one.subtract(*report)
    assert bytes(one.buffer) == bytes(SIZE)
    assert one.slots_used() == 0 < other.slots_used()


def test_a_million_reports_of_full_weight_fit():
    counts = Counts()
    tokens = counts.tokenize(Excerpt(b"", b"a"))  # the shortest text adds the most to its slot
    counts.add(tokens, True, UNIT)
    assert int(counts.table.slots.max()) * 1_000_000 < 2**32


def test_a_reader_of_the_same_buffer_sees_a_report_at_once(teach):
    writer = Counts()
    reader = Counts(writer.buffer)
    assert evidence(reader, spam()) == 0
    teach(writer, spam(1), True)
    assert evidence(reader, spam()) == evidence(writer, spam()) > 0


@pytest.mark.parametrize("trained", [False, True], indirect=True)
def test_a_half_written_buffer_gives_a_finite_evidence(trained):
    parts = [np.frombuffer(part, np.uint64)[:512] for part in (trained.buffer, trained.table.buffer)]
    written, chance = [part.copy() for part in parts], np.random.default_rng(1)
    for _ in range(50):
        for part, whole in zip(parts, written, strict=True):
            part[:] = whole * chance.integers(2, size=512, dtype=np.uint64)
        assert math.isfinite(score(trained, spam(99)))


@pytest.mark.parametrize("trained", [False, True], indirect=True)
def test_any_excerpt_gets_a_finite_evidence_and_a_weight_in_range(trained):
    @given(st.text(), st.text(), st.sampled_from([1, 1, 3000]), st.booleans())
    def check(header, text, times, is_spam):
        tokens = trained.tokenize(Excerpt(header.encode() * times, text.encode() * times))
        assert math.isfinite(trained.evidence(tokens))
        assert 1 <= trained.weigh(tokens, is_spam) <= UNIT

    check()


def test_unseen_tokens_are_no_evidence_however_lopsided_the_reports():
    counts = Counts()
    for seed in range(50):
        counts.add(counts.tokenize(read(spam(seed)).excerpt), True, UNIT)
    assert counts.evidence(counts.tokenize(Excerpt(b"", "совсем другое".encode()))) == pytest.approx(0, abs=1e-5)


def test_the_model_says_what_it_still_needs(teach):
    counts = Counts()
    for seed in range(READY + 1):
        teach(counts, spam(seed), True)
    teach(counts, ham(), False)
    assert counts.needs == (READY - 1, 0)


def test_old_news_and_unlikely_reports_teach_less_than_a_new_kind_of_mail(trained):
    known, new = (trained.tokenize(read(raw).excerpt) for raw in (spam(99), message("совсем другое")))
    assert trained.weigh(known, True) < trained.weigh(new, True) > trained.weigh(known, False)


@pytest.mark.parametrize("is_spam", [False, True])
def test_one_report_turns_the_verdict_of_its_text_even_against_strong_evidence(trained, teach, is_spam):
    make = ham if is_spam else spam
    first, again = (make(99, fields=f"Message-ID: <{n}@example.org>\r\nDate: {n} Jan 2026\r\n") for n in (1, 2))
    assert (score(trained, again) >= 5) != is_spam
    teach(trained, first, is_spam)
    assert score(trained, again) >= 5 if is_spam else score(trained, again) < 2.5
    assert (score(trained, make(98)) >= 5) != is_spam, "other mail of its kind keeps its verdict"


def test_spam_that_only_a_strict_threshold_let_pass_is_flagged_after_its_report(trained, teach):
    for seed in range(100, 130):
        trained.add(trained.tokenize(read(spam(seed)).excerpt), True, UNIT)
    trained.adopt(Fit(trained.table, Calibration(threshold=20), [], []))
    assert evidence(trained, spam(99)) > 2 and score(trained, spam(99)) < 5
    teach(trained, spam(99), True)
    assert score(trained, spam(99)) >= 5


def test_a_text_reported_as_ham_does_not_vouch_for_another_sender(trained, teach):
    teach(trained, spam(99), False)
    assert evidence(trained, spam(99, sender="other@example.net")) > 0 > evidence(trained, spam(99))


@pytest.mark.parametrize("before", [0, 450, 900])
def test_long_good_mail_is_not_spam_for_one_passage(trained, before):
    chance = random.Random(1)
    text, passage = chance.choices(HAM_WORDS, k=900), chance.choices(SPAM_WORDS, k=8)
    assert evidence(trained, message(" ".join(passage))) > 0
    assert evidence(trained, message(" ".join([*text[:before], *passage, *text[before:]]))) < 0


def test_a_long_text_is_not_spam_for_one_bad_word(trained):
    padding = " ".join(random.Random(1).choices(HAM_WORDS, k=400))
    assert evidence(trained, message(f"{padding} casino {padding}")) < 0


@pytest.mark.parametrize("trained", [True], indirect=True)
def test_mixed_features_tell_apart_what_the_tokens_cannot(trained):
    plain, linked = Excerpt(b"", b"a"), Excerpt(b"", b"b", links=40, html_only=True)
    for _ in range(30):
        trained.add(trained.tokenize(plain), False, UNIT)
        trained.add(trained.tokenize(linked), True, UNIT)
    new = [Excerpt(b"", b"c"), Excerpt(b"", b"c", html_only=True), Excerpt(b"", b"c", links=30, html_only=True)]
    neither, fact, both = (trained.evidence(trained.tokenize(excerpt)) for excerpt in new)
    assert neither < fact < both
