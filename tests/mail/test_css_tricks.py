from tests.support.css_tricks import chromium, judged, outcome, template


def test_what_chromium_shows_is_read_apart_from_what_it_hides():
    with chromium() as pixels:
        working = [page for page in map(template, range(30)) if all(judged(pixels, page))]
    assert len(working) > 20
    assert [page for page in working if not outcome(page).startswith("pitch in")] == []
