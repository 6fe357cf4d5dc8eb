import pytest
from hypothesis import given
from hypothesis import strategies as st

from filterd.mail.excerpt import Excerpt
from filterd.mail.read import read
from filterd.model.counts import Counts
from filterd.model.explain import clues
from tests.support.mail import HAM_WORDS, SPAM_WORDS, ham, message, spam

PIECES = st.lists(st.sampled_from([*HAM_WORDS, *SPAM_WORDS, " ", " ", "\n", "from: ", "免费", "。", "é", "!", "😀"]))


def checked_clues(counts, excerpt):
    found = clues(counts, counts.tokenize(excerpt))
    assert sum(clue.evidence for clue in found) == pytest.approx(counts.evidence(counts.tokenize(excerpt)), abs=1e-5)
    assert found == sorted(found, key=lambda clue: -abs(clue.evidence))
    for clue in found:
        if clue.where == "header":
            assert clue.text in excerpt.header.decode().split("\n")
        elif clue.where == "text":
            assert clue.text in (excerpt.text + excerpt.hidden).decode()
    return found


@pytest.mark.parametrize("trained", [False, True], indirect=True)
def test_clues_sum_to_the_evidence_and_stand_in_the_excerpt(trained):
    @given(PIECES.map("".join), PIECES.map("".join), st.sampled_from([1, 1, 1, 100]))
    def check(header, text, times):
        checked_clues(trained, Excerpt(header.encode(), text.encode() * times))

    check()


def test_words_and_fields_are_on_the_side_that_they_were_learned_on(trained):
    raw = message("Lunch, (agenda) and casino jackpot.", sender="prize@example.net")
    found = {clue.text: clue.evidence for clue in checked_clues(trained, read(raw).excerpt)}
    assert min(found["casino"], found["jackpot"], found["from: prize@example.net"]) > 0
    assert max(found["Lunch"], found["agenda"]) < 0


def test_a_verdict_that_a_report_decided_says_so(trained, teach):
    teach(trained, ham(99), True)
    assert checked_clues(trained, read(ham(99)).excerpt)[0].text.endswith("was reported as spam")


def test_an_empty_model_has_no_clues():
    empty = Counts()
    assert clues(empty, empty.tokenize(read(spam()).excerpt)) == []


def test_three_short_chinese_reports_of_each_class_are_enough(teach):
    counts = Counts()
    for good, bad in [
        ("明天下午三点开会请带上项目报告", "恭喜您中奖了请点击链接领取现金大奖"),
        ("周末我们一起去公园散步好吗", "低价代开各类发票欢迎来电咨询"),
        ("附件是上个月的会议记录请查收", "免费领取优惠券限时抢购点击链接"),
    ]:
        teach(counts, message(good, subject=""), False)
        teach(counts, message(bad, subject=""), True)
    bad, good = (
        read(message(text, subject="")).excerpt for text in ("最后机会点击链接领取大奖。再见", "请查收项目会议记录")
    )
    assert counts.evidence(counts.tokenize(bad)) > 0 > counts.evidence(counts.tokenize(good))
    assert "点击链接" in checked_clues(counts, bad)[0].text


def test_hidden_text_counts_for_spam_and_never_for_ham(trained):
    good, bad = " ".join(HAM_WORDS).encode(), " ".join(SPAM_WORDS).encode()

    def evidence(text, hidden=b""):
        return sum(clue.evidence for clue in checked_clues(trained, Excerpt(b"", text, hidden=hidden)))

    assert evidence(bad, hidden=good) == evidence(bad) > 0
    assert evidence(b"Hi", hidden=b"%b\n%b" % (good * 5, bad)) == evidence(b"Hi " + bad) > 0
    assert evidence(good * 9, hidden=bad[:80]) == evidence(good * 9)


def test_hidden_text_is_not_learned():
    with_it, without = Counts(), Counts()
    for counts, hidden in ((with_it, b"cheap pills"), (without, b"")):
        counts.add(counts.tokenize(Excerpt(b"", b"minutes", hidden=hidden)), False, 100)
    assert with_it.buffer == without.buffer
