from statistics import NormalDist

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from cropline_models.calibration import Calibration, Rule, to_log_odds
from cropline_models.errors import InputError


def draw(random, items, views, mean, shared=0.0):
    """Log-odds of unit variance, of which a share is common to all the views of an item."""
    common = random.normal(size=(items, 1)) * shared**0.5
    return mean + common + random.normal(size=(items, views)) * (1 - shared) ** 0.5


def calibrate(good, bad):
    return Calibration(*([[list(views)] for views in side] for side in (good, bad)))


def condemned(items, threshold, k=1):
    return np.mean((items >= to_log_odds(threshold)).sum(axis=1) >= k)


@pytest.mark.parametrize("views_in_data", [1, 3, 8, 24])
def test_field_case_5_false_alarms_add_up_and_calibration_removes_them(views_in_data):
    random = np.random.default_rng(0)
    two_percent = NormalDist().inv_cdf(0.02)
    calibration = calibrate(
        draw(random, 24_000 // views_in_data, views_in_data, two_percent),
        draw(random, 500, views_in_data, 0.5),
    )
    assert calibration.rates([0.5], views=1)[0].good_lost == pytest.approx(0.02, abs=0.003)
    assert calibration.rates([0.5], views=8)[0].good_lost == pytest.approx(0.149, abs=0.02)
    threshold = calibration.choose(Rule(8, max_good_lost=0.03)).threshold
    new_items = draw(random, 50_000, 8, two_percent)
    assert condemned(new_items, threshold) == pytest.approx(0.03, abs=0.01)


@pytest.mark.parametrize("shared", [0, 0.9])
@pytest.mark.parametrize(
    ("views_in_data", "views", "k"), [(1, 1, 1), (1, 8, 1), (1, 8, 3), (3, 64, 1), (8, 3, 2)]
)
@pytest.mark.parametrize("budget", [0.002, 0.1])
def test_budgets_hold_on_average_for_new_items(shared, views_in_data, views, k, budget):
    random = np.random.default_rng(0)
    good, bad = (draw(random, 2000, views, mean, shared) for mean in (-1, 1))
    lost, passed = [], []
    for _ in range(100):
        calibration = calibrate(*(draw(random, 40, views_in_data, m, shared) for m in (-1, 1)))
        lenient = calibration.choose(Rule(views, k, max_good_lost=budget))
        strict = calibration.choose(Rule(views, k, max_bad_passed=budget))
        assert strict.extrapolated == (budget < 1 / 41)
        lost.append(condemned(good, lenient.threshold, k))
        passed.append(1 - condemned(bad, strict.threshold, k))
    assert max(np.mean(lost), np.mean(passed)) <= budget * 1.2  # The slack is for 100 trials.


@pytest.mark.parametrize("k", [1, 2, 5])
def test_with_the_views_of_the_data_the_default_is_the_least_sum_of_errors(k):
    random = np.random.default_rng(0)
    good, bad = draw(random, 900, 5, -0.5, 0.5), draw(random, 600, 5, 0.5, 0.5)
    point = calibrate(good, bad).choose(Rule(5, k))
    assert point.good_lost == pytest.approx(condemned(good, point.threshold, k))
    assert point.bad_passed == pytest.approx(1 - condemned(bad, point.threshold, k))
    good, bad = draw(random, 20_000, 5, -0.5, 0.5), draw(random, 20_000, 5, 0.5, 0.5)
    chosen, *others = (
        condemned(good, t, k) + 1 - condemned(bad, t, k)
        for t in (point.threshold, *np.linspace(0.02, 0.98, 49))
    )
    assert chosen <= min(others) + 0.01


def test_fewer_views_miss_a_blemish_on_one_side():
    calibration = calibrate([[-5] * 4] * 10, [[5, -5, -5, -5]] * 10)
    passed = [calibration.rates([0.5], views)[0].bad_passed for views in (1, 2, 4, 8)]
    assert passed == pytest.approx([0.75, 0.5, 0, 0])


def test_a_gap_is_split_in_the_middle_and_a_budget_is_not_spent_for_nothing():
    calibration = calibrate(np.linspace(-6, -2, 50)[:, None], np.linspace(4, 8, 50)[:, None])
    for rule in Rule(1), Rule(1, max_good_lost=0.2), Rule(1, max_bad_passed=0.2):
        assert to_log_odds(calibration.choose(rule).threshold) == pytest.approx(1)


items = st.lists(st.lists(st.floats(-30, 30), min_size=1, max_size=6), min_size=1, max_size=12)


@given(items, items, st.integers(1, 64), st.integers(1, 64), st.floats(1e-9, 0.49))
def test_any_items_give_a_threshold_within_budget(good, bad, views, k, budget):
    calibration, k = calibrate(good, bad), min(k, views)
    tight, loose = (calibration.choose(Rule(views, k, p)) for p in (budget, 2 * budget))
    assert 0 < loose.threshold <= tight.threshold < 1
    assert tight.good_lost <= budget
    assert calibration.choose(Rule(views, k, max_bad_passed=budget)).bad_passed <= budget


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"views": 0}, "1 to 1000 views"),
        ({"views": 2, "k": 3}, "k must be"),
        ({"views": 1, "max_good_lost": 2}, "give 0.02"),
        ({"views": 1, "max_bad_passed": 0}, "max-bad-passed"),
        ({"views": 1, "max_good_lost": float("nan")}, "max-good-lost"),
        ({"views": 1, "max_good_lost": 0.1, "max_bad_passed": 0.1}, "two budgets"),
    ],
)
def test_impossible_rules_are_refused(settings, message):
    with pytest.raises(InputError, match=message):
        Rule(**settings)
