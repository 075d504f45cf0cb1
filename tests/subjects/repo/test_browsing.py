import asyncio

import pytest

from demur.subjects.repo.freeze import Selection, freeze
from demur.subjects.repo.lookup import LARGEST_FILE, LEAST_ROOM, Browser

SECRET = "ghp_" + "a1B2" * 9


@pytest.fixture
def browser(repo, tmp_path):
    (tmp_path / "outside.txt").write_text("private words\n")
    (repo.root / "link").symlink_to(tmp_path / "outside.txt")
    (repo.root / "up").symlink_to(tmp_path)
    repo.commit({
        "src/a.py": b"\xef\xbb\xbfone\r\nTwo (\r\nthree\r\n",
        "src/deep/b.py": f"two = '{SECRET}'\n",
        "wide.txt": ("é" * 3000 + " needle\n") * 50,
        ".env": "MAIL=plumsecret\n",
        ".env.local": "MAIL=plumtree\n",
        "notes.txt": "saved by Notepad\n".encode("utf-16"),
        "huge.txt": "x\n" * LARGEST_FILE,
        "image.png": b"\x89PNG\0\0\1",
    })  # fmt: skip
    repo.commit({"new.py": "pass\n"})
    subject = freeze(Selection(commit="HEAD"), cwd=repo.root, snapshot_dir=tmp_path / "vault")
    repo.write({"src/a.py": "private words\n"})
    return Browser(tmp_path / "vault", subject.snapshot)


def read(browser, path, first=None, last=None, room=16_000):
    return asyncio.run(browser.read(path, first, last, room))


def search(browser, text, path="", room=16_000):
    return asyncio.run(browser.search(text, path, room))


def test_lines_and_folders_are_read_as_they_were_frozen(browser):
    assert read(browser, "./src/a.py", -4, 2) == "1: one\n2: Two (\n(Lines 1 to 2 of 3.)"
    assert read(browser, "src/") == "1: a.py\n2: deep/\n(Lines 1 to 2 of 2.)"
    assert "It has 3 in all" in read(browser, "src/a.py", 9)
    assert "cannot be read" in read(browser, "huge.txt")
    assert "cannot be read" in read(browser, "image.png")


def test_no_path_leads_out_of_the_frozen_tree(browser, tmp_path):
    for path in ("link", "up/outside.txt", "../outside.txt", f"{tmp_path}/outside.txt", ".git/config", "\0"):
        assert "no such file" in read(browser, path)
        assert "no such file" in search(browser, "private", path)
    assert "No line" in search(browser, "private words")


def test_a_search_is_literal_and_cannot_confirm_a_secret(browser):
    assert search(browser, "two") == "src/a.py:2: Two (\nsrc/deep/b.py:1: two = '[masked secret]'"
    assert search(browser, "two (") == search(browser, "two", "src/a.py") == "src/a.py:2: Two ("
    assert search(browser, SECRET[:12]) == search(browser, "ghp_wrong") == search(browser, "--help")
    for text in ("", "a\nb", "\0", "x" * 999):
        assert "one line of plain text" in search(browser, text)


def test_no_value_of_a_secrets_file_can_be_read_or_guessed(browser):
    assert read(browser, ".env").startswith("1: MAIL=[masked secret]\n")
    for guess in ("plum", "MAIL=p", "secret", "t"):
        assert (
            search(browser, guess, ".env") == search(browser, guess, ".env.local") == search(browser, "zzz")
        )


def test_a_utf16_file_is_searched(browser):
    assert search(browser, "notepad") == "notes.txt:1: saved by Notepad"


@pytest.mark.parametrize("room", [LEAST_ROOM, 5000])
def test_a_result_fits_its_room_and_says_that_there_is_more(browser, room):
    lines, matches = read(browser, "wide.txt", room=room), search(browser, "needle", room=room)
    assert max(len(lines.encode()), len(matches.encode())) <= room
    assert "Go on with start_line" in lines
    assert "needle" in matches
    assert "more matches" in matches


def test_a_search_that_runs_out_of_time_says_so(browser, monkeypatch):
    monkeypatch.setattr("demur.subjects.repo.lookup.SEARCH_SECONDS", 0)
    assert "ran out of time" in search(browser, "two")
