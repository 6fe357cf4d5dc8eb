import pytest

from filterd.model.tokens import occurrences


def words(text):
    return occurrences(b"subject: x", text.encode()).words.tolist()


@pytest.mark.parametrize(
    ("text", "same"),
    [
        ("Free, FREE  free!", "free free free"),
        ("«x» win.example.com/a", "«x» win example com a"),
        ("免费iPhone领取", "免 费 iphone 领 取"),
        ("don’t—stop", "don ’ t — stop"),
    ],
)
def test_a_word_is_the_same_wherever_it_stands(text, same):
    assert words(text) == words(same)
    assert len(words(text)) == len(same.split())


def test_words_of_any_alphabet_stay_whole_and_distinct():
    assert len(set(words("привет привёт café cafè γειά việt $5 5 ab ba"))) == 10


def test_a_word_in_the_header_is_not_that_word_in_the_text():
    assert not set(occurrences(b"free gift", b"").slots) & set(occurrences(b"", b"free gift").slots)


def test_a_repeated_token_counts_once():
    assert occurrences(b"", b"ab " * 100).distinct().sizes.tolist() == [0, 1, 1, 3, 3, 0]
