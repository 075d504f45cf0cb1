from pathlib import Path

from support.command_line import demur, records

from demur.cases.store.store import Store


def test_show_tells_a_running_case_from_one_that_needs_resuming(change, panel):
    case = demur("review", "--format", "json").json["case"]
    (record,) = records()
    record.write_bytes(record.read_bytes().splitlines(keepends=True)[0])
    record.with_name("head.json").unlink()
    with Store.locate(Path.cwd(), None).open(case):
        running = demur("show")
    stopped = demur("show")
    assert (running.code, stopped.code) == (3, 3)
    assert ("still running" in running.out, "demur resume" in running.out) == (True, False)
    assert ("still running" in stopped.out, "demur resume" in stopped.out) == (False, True)
