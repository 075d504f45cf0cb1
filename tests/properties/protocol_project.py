"""The user's project that every trial is about: a real repository with uncommitted work."""

from itertools import count

from support.changes import AFTER, BEFORE

from demur.subjects.repo.freeze import Selection, freeze
from demur.subjects.text.subject import Skipped

from .protocol_replies import ELSEWHERE, RULES, STEPS

OLD = {
    "pay.py": BEFORE,
    "rates.py": f"{ELSEWHERE}\n",
    "CLAUDE.md": "# Rules\n\n" + "".join(f"- {rule}\n" for rule in RULES),
}
NEW = OLD | {"pay.py": AFTER, "ledger.py": "\n".join(STEPS) + "\n"}
OUTSIDE = "A file beside the project, which no seat may read."


class UsersProject:
    def __init__(self, repo, folder):
        self.repo, self._folder, self._numbers = repo, folder, count()
        self.commit = repo.commit(OLD)
        repo.write(NEW)
        (repo.root.parent / "outside.txt").write_text(OUTSIDE)
        self.at_first = self.files()
        self.snapshot_dir = folder / "vault"
        self.snapshot_dir.mkdir()
        self.frozen = freeze(
            Selection(uncommitted=True), cwd=repo.root, snapshot_dir=self.snapshot_dir, known_secrets=()
        )
        self.context_tokens, self.unread = 128_000, False

    def new_folder(self):
        """Its store shares the one snapshot folder, so that the work is frozen only once."""
        folder = self._folder / f"trial-{next(self._numbers)}"
        (folder / "store").mkdir(parents=True)
        (folder / "store" / "git").symlink_to(self.snapshot_dir)
        return folder

    def subject(self, *, in_repository):
        skipped = (Skipped(file="huge.sql", reason="it is too large"),) if self.unread else ()
        snapshot = self.frozen.snapshot if in_repository else None
        return self.frozen.model_copy(update={"skipped": skipped, "snapshot": snapshot})

    def lines(self, file, side):
        return (OLD if side == "old" else NEW)[file].split("\n")

    def files(self):
        """Git's own among them."""
        return {path: path.read_bytes() for path in self.repo.root.rglob("*") if path.is_file()}
