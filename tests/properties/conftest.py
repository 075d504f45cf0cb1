import pytest

pytest.register_assert_rewrite(f"{__package__}.protocol_invariants", f"{__package__}.protocol_trials")
