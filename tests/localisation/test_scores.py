from math import comb

import numpy as np
import pytest

import chomp
from chomp.localisation.scores import hits, matches, published_aurc


def printed_aurc(true, found, n_pixels):
    total = 0
    for s in range(1, len(true) + 1):
        ways = sum(k * comb(s, k) * comb(n_pixels - s, s - k) for k in range(1, s + 1))
        chance = ways / comb(n_pixels, s)
        total += (len(set(true) & set(found[:s])) - chance) / (s - chance)
    return total / len(true)


@pytest.mark.parametrize("n_found", [0, 3, 8, 20])
def test_aurc_is_the_printed_formula(rng, n_found):
    true, found = rng.choice(30, 8, replace=False), rng.choice(30, n_found)
    assert chomp.aurc(true, found, (30,)) == pytest.approx(printed_aurc(true, found, 30))


def test_a_perfect_list_scores_one_and_an_empty_one_below_zero():
    true = [[3, 4], [4, 3]]
    assert chomp.aurc(true, true[::-1], (9, 9)) == published_aurc(true, true, (9, 9)) == 1
    assert chomp.aurc(true, [], (9, 9)) < published_aurc(true, [], (9, 9)) == 0


def test_only_the_first_exact_pick_is_a_hit():
    np.testing.assert_array_equal(hits([5, 9], [5, 5, 8, 9]), [True, False, False, True])


def test_within_a_radius_each_pick_claims_the_nearest_free_source():
    true, found = [[5, 5], [6.2, 5]], [[6, 5], [6, 5], [5, 5], [9, 9]]
    np.testing.assert_array_equal(matches(true, found, 1.5), [1, 0, -1, -1])
    np.testing.assert_array_equal(matches(true, found), [1, -1, 0, -1])
    assert chomp.aurc(true, found, (20, 20), hit_radius=1.5) == 1


def test_lists_that_cannot_be_scored_are_refused():
    with pytest.raises(ValueError, match="true sources, not 0"):
        chomp.aurc([], [1], (9,))
    with pytest.raises(ValueError, match="mismatched dimensions"):
        chomp.aurc([[1, 2]], [[1, 2, 3]], (9, 9))
