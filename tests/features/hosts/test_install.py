import json
import os
import pty
import shlex
import sys
import tomllib

import pytest
from support.command_line import demur, ended, started
from support.manual import TOP

from demur.features.hosts.install import api

SECRET = "hunter2-do-not-print"
THEIRS = {"env": {"TOKEN": SECRET}, "name": "café", "mcpServers": {"other": {"command": "x"}}}
HOOKS = {"hooks": {"Stop": [{"hooks": [{"type": "command", "command": f"notify {SECRET}"}]}]}}
TOML = f"""# mine
model = "m"  # why

[mcp_servers.other]
env = {{ TOKEN = "{SECRET}" }}

# about projects
[projects."/a b"]
trust_level = "trusted"
"""
COMMENTED = f'// top\n{{\n\t"url": "http://x//y", /* a */\n\t"key": "{SECRET}" // last\n}}\n'
SETTINGS = {
    "claude": {".claude.json": json.dumps(THEIRS, indent=2), ".claude/settings.json": json.dumps(HOOKS)},
    "codex": {".codex/config.toml": TOML, ".codex/hooks.json": json.dumps(HOOKS, indent=4)},
    "gemini": {".gemini/settings.json": COMMENTED},
    "opencode": {".config/opencode/opencode.jsonc": COMMENTED.replace(" // last", ", // last")},
}
SAVED_AS = {
    "plain": str.encode,
    "windows": lambda text: text.replace("\n", "\r\n").encode("utf-8-sig"),
    "utf-16": lambda text: text.encode("utf-16"),
    "unended": lambda text: text.rstrip().encode(),
}


def write(home, name, content):
    (home / name).parent.mkdir(parents=True, exist_ok=True)
    (home / name).write_bytes(content if isinstance(content, bytes) else content.encode())
    return home / name


def files(top):
    return {path: (path.read_bytes(), path.stat().st_mode) for path in top.rglob("*") if path.is_file()}


def install(host, *flags):
    ran = demur("install", host, "--yes", *flags)
    assert ran.code == 0, ran.err
    return ran.out


@pytest.mark.parametrize("saved", SAVED_AS)
@pytest.mark.parametrize("host", SETTINGS)
def test_an_install_can_be_repeated_and_its_removal_restores_every_byte(home, host, saved):
    paths = [write(home, name, SAVED_AS[saved](text)) for name, text in SETTINGS[host].items()]
    paths[0].chmod(0o640)
    before, gate = files(home), [] if host == "opencode" else ["--gate"]
    said = install(host, *gate)
    installed = files(home)
    assert all(installed[path][0] != before[path][0] for path in paths)
    assert "Nothing to change" in install(host, *gate)
    assert "Nothing to change" in install(host)
    assert files(home) == installed
    assert SECRET not in said + install(host, "--remove")
    assert files(home) == before


@pytest.mark.parametrize("host", SETTINGS)
def test_a_removal_leaves_no_file_in_a_new_home(home, host):
    install(host)
    assert list(home.rglob("skills/demur-review/SKILL.md"))
    install(host, "--remove")
    assert files(home) == {}
    assert "Nothing to remove" in install(host, "--remove")


@pytest.mark.parametrize(
    ("host", "variable", "name"),
    [
        ("claude", "CLAUDE_CONFIG_DIR", ".claude.json"),
        ("codex", "CODEX_HOME", "config.toml"),
        ("gemini", "GEMINI_CLI_HOME", ".gemini/settings.json"),
        ("opencode", "XDG_CONFIG_HOME", "opencode/opencode.json"),
    ],
)
def test_a_moved_settings_folder_is_followed(home, tmp_path, monkeypatch, host, variable, name):
    monkeypatch.setenv(variable, str(tmp_path))
    install(host)
    assert "demur" in (tmp_path / name).read_text()
    assert files(home) == {}


def test_without_a_terminal_the_change_is_shown_and_not_made(home):
    ran = demur("install", "claude", stdin="y\n")
    assert (ran.code, files(home)) == (2, {})
    assert "mcpServers.demur" in ran.out
    assert "--yes" in ran.err


@pytest.mark.parametrize(("answer", "code"), [(b"y\n", 0), (b"\n", 1)])
def test_a_terminal_is_asked_and_what_the_agent_wrote_meanwhile_stays(home, answer, code):
    write(home, ".claude.json", "{}")
    ours, theirs = pty.openpty()
    with started("install", "claude", stdin=theirs) as child:
        assert b"[y/N]" in child.stderr.readline()
        path = write(home, ".claude.json", '{"meanwhile": 1}')
        os.write(ours, answer)
        assert ended(child).code == code
    os.close(ours)
    os.close(theirs)
    assert set(json.loads(path.read_text())) == ({"meanwhile"} if code else {"meanwhile", "mcpServers"})


@pytest.mark.parametrize(
    ("host", "name", "content"),
    [
        ("claude", ".claude/settings.json", f'{{"a": "{SECRET}",'),
        ("claude", ".claude/settings.json", '{"hooks": {"Stop": {}}}'),
        ("claude", ".claude.json", "{} // Claude Code reads no comments"),
        ("claude", ".claude.json", "[]"),
        ("claude", ".claude.json", '{"mcpServers": {}, "mcpServers": {}}'),
        ("gemini", ".gemini/settings.json", '{"mcpServers": []}'),
        ("gemini", ".gemini/settings.json", "{,}"),
        ("gemini", ".gemini/settings.json", b"\0\1\2\xff"),
        ("codex", ".codex/config.toml", f"key = {SECRET}\n"),
        ("codex", ".codex/config.toml", "mcp_servers = 3\n"),
    ],
)
def test_a_file_that_cannot_be_edited_stops_everything(home, host, name, content):
    path = write(home, name, content)
    before = files(home)
    ran = demur("install", host, "--gate", "--yes")
    assert (ran.code, files(home)) == (2, before)
    assert str(path) in ran.err
    assert SECRET not in ran.out + ran.err


def test_a_failed_write_puts_back_the_files_before_it(home):
    write(home, ".claude.json", "{}")
    write(home, ".claude/skills", "a file where the folder should be")
    before = files(home)
    assert demur("install", "claude", "--gate", "--yes").code == 2
    assert files(home) == before


@pytest.mark.parametrize("host", ["opencode", "git"])
def test_the_gate_is_refused_where_there_is_no_stop_hook(home, host):
    ran = demur("install", host, "--gate", "--yes")
    assert (ran.code, files(home)) == (2, {})
    assert "--gate" in ran.err


def test_a_linked_file_is_written_through(home):
    real = write(home, "dotfiles/claude.json", "{}\n")
    (home / ".claude.json").symlink_to(real)
    install("claude")
    assert "demur" in json.loads(real.read_text())["mcpServers"]
    install("claude", "--remove")
    assert ((home / ".claude.json").readlink(), real.read_text()) == (real, "{}\n")


def test_a_moved_demur_updates_its_entries_and_keeps_what_the_user_added(home, monkeypatch):
    install("gemini", "--gate")
    path = home / ".gemini/settings.json"
    settings = json.loads(path.read_text())
    settings["mcpServers"]["demur"]["env"]["OPENAI_API_KEY"] = SECRET
    path.write_text(json.dumps(settings))
    monkeypatch.setattr(sys, "executable", "/new place/it's/python")
    assert SECRET not in install("gemini")
    settings = json.loads(path.read_text())
    server, ((hook,),) = (
        settings["mcpServers"]["demur"],
        [g["hooks"] for g in settings["hooks"]["AfterAgent"]],
    )
    words = shlex.split(hook["command"])
    assert server["command"] == words[0] == sys.executable
    assert server["env"]["OPENAI_API_KEY"] == SECRET
    assert hook["timeout"] > int(words[-1]) * 1000


def test_codex_forwards_a_seats_key_by_name_and_asks_for_trust(home, monkeypatch):
    monkeypatch.setenv("XDG_CONFIG_HOME", str(home))
    monkeypatch.setenv("LAB_KEY", SECRET)
    write(home, "demur/demur.toml", '[seats.a]\nmodel = "openai:m"\napi_key_env = "LAB_KEY"\n')
    assert "trust" in install("codex", "--gate")
    text = (home / ".codex/config.toml").read_text()
    assert {"LAB_KEY", "CODEX_HOME"} <= set(tomllib.loads(text)["mcp_servers"]["demur"]["env_vars"])
    assert SECRET not in text


@pytest.mark.parametrize("earlier", [TOML, TOML.rstrip()], ids=["spaced", "tight"])
def test_what_follows_the_codex_table_outlives_it(home, earlier):
    path = write(home, ".codex/config.toml", earlier)
    install("codex")
    later = "\n# about the screen\n[tui]\ntheme = 'x'\n"
    path.write_text(path.read_text() + '\n[mcp_servers.demur.env]\nA = "b"\n' + later)
    install("codex", "--remove")
    assert "demur" not in path.read_text()
    assert path.read_text().split() == (TOML + later).split()


@pytest.mark.parametrize(
    "text", ['mcp_servers = { a = { command = "x" } }\n', 'mcp_servers.a.command = "x"\n']
)
def test_other_spellings_of_codex_servers_are_edited_too(home, text):
    path = write(home, ".codex/config.toml", text)
    install("codex")
    assert set(tomllib.loads(path.read_text())["mcp_servers"]) == {"a", "demur"}
    install("codex", "--remove")
    assert tomllib.loads(path.read_text()) == tomllib.loads(text)


@pytest.mark.parametrize("flags", [(), ("--remove",)])
def test_the_users_own_server_and_skill_are_kept_and_named(home, flags):
    write(home, ".claude.json", '{"mcpServers": {"demur": {"command": "docker"}}}')
    write(home, ".claude/skills/demur-review/SKILL.md", "mine")
    before = files(home)
    assert install("claude", *flags).count("Kept") == 2
    assert files(home).items() >= before.items()


def test_an_old_skill_is_replaced_and_an_edited_one_is_kept(home, monkeypatch):
    with monkeypatch.context() as older:
        older.setattr(api, "shipped_skills", lambda: {"review": "old\n", "retired": "old\n"})
        install("claude")
    install("claude")
    assert not list(home.glob(".claude/skills/demur-retired/*"))
    path = home / ".claude/skills/demur-review/SKILL.md"
    assert path.read_text().startswith("---\nname: demur-review\n")
    path.write_text(edited := path.read_text().replace("## Stop", "## Halt"))
    assert "which you edited" in install("claude")
    assert "which you edited" in install("claude", "--remove")
    assert path.read_text() == edited


def test_the_plugin_serves_the_same_skills_at_the_same_version_and_no_gate():
    plugin = json.loads((TOP / ".claude-plugin/plugin.json").read_text())
    served = {path.parent.name: path.read_text() for path in (TOP / plugin["skills"]).glob("*/SKILL.md")}
    assert served == api.shipped_skills()
    assert all(text.startswith(f"---\nname: {name}\ndescription: ") for name, text in served.items())
    assert plugin["version"] == tomllib.loads((TOP / "pyproject.toml").read_text())["project"]["version"]
    assert "hooks" not in plugin
    assert not any((TOP / name).exists() for name in (".mcp.json", "hooks/hooks.json"))
