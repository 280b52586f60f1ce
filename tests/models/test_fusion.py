import math

import pytest
from hypothesis import given
from hypothesis import strategies as st

from cropline_models.fusion import Decision, Prediction, fuse

CLEAN = Prediction("good", 0.1, "rot")
ROT = Prediction("rot", 0.8, "rot")
SCAB = Prediction("scab", 0.9, "scab")

views = st.lists(st.none() | st.floats(0, 1).map(lambda score: Prediction("good", score, "rot")))


@pytest.mark.parametrize(
    ("seen", "k", "expected"),
    [
        ([CLEAN, CLEAN], 1, Decision("pass", "good", 0.1)),
        ([CLEAN, SCAB, CLEAN], 1, Decision("reject", "scab", 0.9)),
        ([ROT, SCAB, ROT], 1, Decision("reject", "rot", 0.9)),
        ([CLEAN, None], 1, Decision("uninspected", None, None)),
        ([None, ROT], 1, Decision("reject", "rot", 0.8)),
        ([], 1, Decision("uninspected", None, None)),
        ([CLEAN, Prediction("good", math.nan, "rot")], 1, Decision("uninspected", None, None)),
        ([Prediction("good", 0.4, "scab")], 1, Decision("reject", "scab", 0.4)),
        ([CLEAN, SCAB, CLEAN], 2, Decision("pass", "good", 0.1)),
        ([ROT, SCAB, CLEAN], 2, Decision("reject", "scab", 0.8)),
        ([SCAB, None, CLEAN], 2, Decision("uninspected", None, None)),
        ([SCAB], 2, Decision("reject", "scab", 0.9)),
    ],
)
def test_decisions(seen, k, expected):
    assert fuse(seen, 0.4, k) == expected


@given(views, st.floats(0, 1), st.integers(1, 4))
def test_a_failed_view_never_yields_pass(seen, threshold, k):
    assert fuse([*seen, None], threshold, k).verdict != "pass"


@given(views, st.floats(0, 1), st.integers(1, 4))
def test_the_verdict_follows_from_the_score_in_any_order(seen, threshold, k):
    decision = fuse(seen, threshold, k)
    assert decision == fuse(seen[::-1], threshold, k)
    if decision.score is not None:
        assert (decision.verdict == "reject") == (decision.score >= threshold)
