import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from osrbench.records.precision import SCORE_BITS, SUITE_BITS, cut, shortened

ANY = st.floats(allow_nan=False, allow_infinity=False)
CROWDED = st.builds(lambda n, bit: 1 + n * 2.0**-bit, st.integers(-40, 40), st.integers(14, 36))
VALUES = st.one_of(ANY, CROWDED, CROWDED.map(lambda value: -value))


@pytest.mark.parametrize("bits", [SCORE_BITS, SUITE_BITS])
@given(st.lists(VALUES, min_size=1), st.lists(VALUES, max_size=3), st.data())
def test_every_comparison_survives(bits, scores, thresholds, data):
    thresholds.append(data.draw(st.sampled_from(scores)))
    before = np.r_[scores, thresholds]
    after = np.r_[shortened(np.array(scores), thresholds, bits), thresholds]
    np.testing.assert_array_equal(np.less.outer(after, after), np.less.outer(before, before))
    np.testing.assert_allclose(after, before, rtol=2.0**-bits, atol=1e-307)


def test_scores_that_are_apart_lose_their_last_digits():
    scores = np.array([1 + 2.0**-23 + 2.0**-24, -2 - 2.0**-30, 2.0**1000 + 2.0**950, 0.1])
    assert list(shortened(scores, [0.1])) == [1 + 2.0**-23, -2, 2.0**1000, 0.1]


def test_close_scores_keep_only_the_digits_that_part_them():
    scores = 1 + np.array([2.0**-30, 2.0**-17 + 2.0**-30, 2.0**-4 + 2.0**-17])
    assert list(shortened(scores, [], SUITE_BITS) - 1) == [0, 2.0**-17, 2.0**-4]


def test_float32_scores_are_stored_as_they_are():
    scores = np.random.default_rng(0).normal(size=1000).astype(np.float32)
    np.testing.assert_array_equal(shortened(scores, [0.0]), scores)


@pytest.mark.parametrize("value", [1e-30, -3.7, 1e30])
def test_a_cut_keeps_three_digits_at_any_scale(value):
    [short] = cut(np.float32([value]), 10)
    assert short == pytest.approx(value, rel=1e-3, abs=0)
    assert (np.frexp(short)[0] * 2**11).is_integer()
