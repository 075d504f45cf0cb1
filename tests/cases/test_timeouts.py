from support.seats import CommandSeat, does, write_config

import demur


def test_raising_the_timeout_as_told_does_not_pay_for_the_other_seats_again(tmp_path):
    a, b = CommandSeat(tmp_path, "a"), CommandSeat(tmp_path, "b", {"review": does(until=tmp_path / "never")})

    def review(timeout, **options):
        config = write_config(tmp_path, {"a": a.settings, "b": b.settings | {"timeout": timeout}})
        return demur.review(text="# Plan\n\nDrop the old table.\n", config=config, **options)

    assert "Raise the seat's timeout" in review(0.2).failures[0].reason
    b.follow({})
    assert (review(60).verdict, a.kinds) == ("pass", ["review"])
    assert review(61, fresh=True).usage.calls == 2
