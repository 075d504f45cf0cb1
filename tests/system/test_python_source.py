import gc
import time
from concurrent.futures import ThreadPoolExecutor

import pytest

from demur.system.python_source import parse_python


@pytest.mark.parametrize("text", ["def (", "x = 1\0", "(" * 10_000])
def test_text_that_cannot_be_parsed_gives_no_tree(text):
    assert parse_python(text) is None


def test_threads_may_parse_at_once():
    """The garbage collector can let another thread run in the middle of a parse. Here it always does."""

    def let_others_run(*_):
        time.sleep(0.0001)

    def parse_at(depth):
        return parse_at(depth - 1) if depth else len(parse_python("x = [1, (2, 3)]\n" * 500).body)

    gc.callbacks.append(let_others_run)
    try:
        with ThreadPoolExecutor(4) as pool:
            assert list(pool.map(parse_at, range(8))) == [500] * 8
    finally:
        gc.callbacks.remove(let_others_run)
