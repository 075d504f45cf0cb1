"""The recorded review that ships with the examples, and the README's sample of it."""

import json
import re

from support.command_line import demur
from support.manual import TOP

STORE = str(TOP / "examples/recording")


def test_the_readmes_report_is_what_show_prints_of_the_recording():
    (sample,) = re.findall(r"```text\n(.*?)```", (TOP / "README.md").read_text("utf-8"), re.DOTALL)
    ran = demur("show", "--store", STORE)
    stretches = (re.escape(" ".join(each.split())) for each in sample.split("\n...\n"))
    assert ran.code == 1
    assert re.match(".*".join(stretches), " ".join(ran.out.split()))


def test_the_recording_is_unedited_and_is_of_the_example_as_it_stands():
    assert demur("verify", "--store", STORE).code == 0
    turns = json.loads(demur("show", "--transcript", "--format", "json", "--store", STORE).out)["exchanges"]
    assert (TOP / "examples/refunds.diff").read_text("utf-8").strip() in turns[0]["prompt"]
