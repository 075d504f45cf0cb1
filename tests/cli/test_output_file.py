"""What `--output` may replace."""

from pathlib import Path

from support.command_line import demur


def test_a_config_is_refused_before_any_call(change, panel):
    change.write({"demur.toml": "# Not added yet.\n"})
    Path("link.txt").symlink_to("demur.toml")
    for name in ("link.txt", "demur.toml", panel.config):
        before = Path(name).read_bytes()
        ran = demur("review", "--output", name)
        assert (ran.code, "would overwrite" in ran.err, Path(name).read_bytes()) == (2, True, before)
    assert panel.a.requests == []


def test_any_other_file_is_replaced_even_if_git_tracks_it(repo):
    repo.commit({"CASES.txt": "To be filled in.\n"})
    assert demur("list", "--output", "CASES.txt").code == 0
    assert "No cases" in Path("CASES.txt").read_text()
