import json
import mailbox
import sys
import time

import pytest

import filterd.evaluation
from filterd.cli import main
from tests.support.mail import ham, spam
from tests.support.mailboxes import maildir

MAIL = [(label, make(seed)) for seed in range(40) for label, make in (("ham", ham), ("spam", spam))]


@pytest.fixture
def corpus(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "filterd.yaml").write_text("state: state")
    monkeypatch.setenv("FILTERD_CONFIG", "filterd.yaml")
    for number, (_, raw) in enumerate(MAIL):
        (tmp_path / f"mail {number}").write_bytes(raw)
    (folder := tmp_path / "full").mkdir()
    (folder / "index").write_text("".join(f"{label} ../mail {number}\n" for number, (label, _) in enumerate(MAIL)))
    return folder


@pytest.fixture
def result(capsys):
    def result(*words):
        assert main(["eval", "--json", *map(str, words)]) == 0
        return json.loads(capsys.readouterr().out)

    return result


def test_eval_learns_from_empty_and_leaves_no_state(corpus, result):
    (found,) = result(corpus)["models"].values()
    assert (found["ham_passed"], found["ham_flagged"]) == (40, 0)
    assert found["spam_missed"] >= found["spam_before_ready"] == 10
    assert found["spam_caught"] >= 20
    assert not (corpus.parent / "state").exists()


def test_all_models_are_shown_side_by_side_and_drawn(corpus, capsys):
    assert main(["eval", "full", "--model", "--plot", "eval.png"]) == 0
    title, names, *rows = capsys.readouterr().out.splitlines()
    assert title == "40 ham and 40 spam scored, with full feedback"
    assert names.split() == ["default", "mixed", "multinomial", "bernoulli", "gaussian"]
    assert next(row for row in rows if row.startswith("ham passed")).split()[2] == "40"
    assert (corpus.parent / "eval.png").read_bytes().startswith(b"\x89PNG")


def test_mailboxes_are_merged_in_order_of_arrival(corpus, result):
    boxes = {"ham": mailbox.mbox("good"), "spam": mailbox.mbox("bad")}
    for number, (label, raw) in enumerate(MAIL):
        arrival = time.asctime(time.gmtime(1_700_000_000 + 60 * number))
        boxes[label].add(f"From x@example.org {arrival}\n".encode() + raw.replace(b"\r", b""))
    for box in boxes.values():
        box.close()
    assert result("--spam", "bad", "--ham", "good") == result(corpus)


def test_mailboxes_are_labelled_as_learn_labels_them(corpus, capsys):
    maildir(corpus / "caught", map(spam, range(3)))
    maildir(corpus / "caught/.Rescued", map(ham, range(2)))
    assert main(["eval", "--ham", "full/caught/.Rescued", "--spam", "full/caught"]) == 0
    assert capsys.readouterr().out.startswith("2 ham and 3 spam")
    maildir(corpus / "Junk", [spam()])
    assert main(["eval", "--ham", "full/caught/.Rescued", "full/Junk", "--spam", "full/caught"]) == 1
    assert "is a Junk folder" in capsys.readouterr().err


def test_mail_that_a_link_also_leads_to_counts_once(corpus, capsys):
    maildir(corpus / "good", map(ham, range(2)))
    maildir(corpus / "bad", map(spam, range(3)))
    (corpus / "link").symlink_to("good")
    assert main(["eval", "--ham", "full/good", "full/link", "--spam", "full/bad"]) == 0
    assert capsys.readouterr().out.startswith("2 ham and 3 spam")
    assert main(["eval", "--ham", "full/good", "--spam", "full/link"]) == 1
    assert "both ham and spam" in capsys.readouterr().err


def test_an_index_saved_on_windows_gives_the_same_result(corpus, result):
    clean, index = result(corpus), corpus / "index"
    index.write_bytes(
        b"\xef\xbb\xbf" + index.read_bytes().replace(b"\n", b" \r\n").replace(b"spam ", b"Spam\t") + b"\r\n"
    )
    assert result(index) == clean


def test_a_missing_message_is_named_once_and_skipped(corpus, result):
    (corpus.parent / "mail 6").unlink()
    found = result(corpus, "--model", "gaussian")
    (cause,) = found["unreadable"]
    assert "mail 6: No such file" in cause
    assert found["models"]["default"]["ham_passed"] == 39


@pytest.mark.parametrize(
    ("words", "cause"),
    [
        ([], "name either a corpus"),
        (["--ham", "full"], "name either a corpus"),
        (["full", "--ham", "a", "--spam", "b"], "name either a corpus"),
        (["--ham", "mail 0", "--spam", "mail 0"], "both ham and spam"),
        (["nowhere"], "No such file"),
        (["."], "has no file named index"),
        (["mail 1"], "line 1: expected `ham FILE` or `spam FILE`"),
        (["full", "--feedback", "mistakes"], "after the first 100 of each"),
        (["full", "--plot", "eval.docx"], "--plot needs a name"),
        (["full", "--plot", "nowhere/eval.png"], "--plot needs a name"),
    ],
)
def test_bad_input_gets_one_line(corpus, capsys, words, cause):
    assert main(["eval", *words]) == 1
    (line,) = capsys.readouterr().err.splitlines()
    assert cause in line


def test_plot_without_matplotlib_names_the_extra(corpus, capsys, monkeypatch):
    monkeypatch.delitem(sys.modules, "filterd.evaluation.plots", raising=False)
    monkeypatch.delattr(filterd.evaluation, "plots", raising=False)
    monkeypatch.setitem(sys.modules, "matplotlib.axes", None)
    assert main(["eval", "full", "--plot", "eval.png"]) == 1
    assert "filterd[plot]" in capsys.readouterr().err
