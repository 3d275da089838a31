"""A table that is imported again counts once, in whatever order its rows come."""

import random

import pytest

from tests.support.imports import imported


def battles(count, seed=0):
    """A judge often meets the same pair on a question twice, and may then decide otherwise."""
    pick = random.Random(seed)
    return [
        f"q{row // 4},ann,{pick.choice('mnop')},{pick.choice('rst')},{pick.choice('ab')}\n"
        for row in range(count)
    ]


@pytest.mark.parametrize("count", [200, 1100])
@pytest.mark.parametrize("header", ["question,judge,", "left_out,unread,"])
def test_a_sorted_copy_adds_nothing(tmp_path, count, header):
    header += "model_a,model_b,winner\n"
    imported(tmp_path, header + "".join(battles(count)))
    assert imported(tmp_path, header + "".join(sorted(battles(count))))["added"]["battles"] == 0
    assert imported(tmp_path, header + "".join(battles(count, 1)))["added"]["battles"] == count


def test_a_table_that_is_sorted_as_it_grows_adds_its_new_rows(tmp_path):
    header = "question,judge,model_a,model_b,winner\n"
    tables = (header + "".join(sorted(battles(count))) for count in (102, 202, 300))
    assert [imported(tmp_path, each)["added"]["battles"] for each in tables] == [102, 100, 98]


@pytest.mark.parametrize("header", ["question,unread,", "left_out,unread,"])
def test_a_table_without_ids_may_be_sorted_as_it_grows(tmp_path, header):
    header += "model_a,model_b,winner\n"
    tables = (header + "".join(sorted(battles(count))) for count in (200, 210, 230))
    assert [imported(tmp_path, each)["added"]["battles"] for each in tables] == [200, 10, 20]


@pytest.mark.parametrize("seed", range(1, 6))
def test_a_large_table_that_holds_a_small_one_by_chance_is_no_copy(tmp_path, seed):
    header = "left_out,unread,model_a,model_b,winner\n"
    imported(tmp_path, header + "".join(battles(40)))
    count = 150 * seed**2
    assert imported(tmp_path, header + "".join(battles(count, seed)))["added"]["battles"] == count


def test_a_second_pass_can_grow_and_a_third_is_no_copy(tmp_path):
    def added(scores):
        rows = "".join(f"{n},j,m,{score}\n" for n, score in enumerate(scores))
        return imported(tmp_path, "question,judge,model,score\n" + rows)["added"]["scores"]

    assert [*map(added, ["22222222", "332222", "3322222", "32222222"])] == [8, 6, 1, 8]


def test_repeated_scores_in_a_grown_table_count_once(tmp_path):
    rows = [f"{n // 2},j,m,{2 + n % 5}\n" for n in range(30)]
    tables = ("question,judge,model,score\n" + "".join(rows[:n]) for n in (15, 22, 30))
    assert [imported(tmp_path, each)["added"]["scores"] for each in tables] == [15, 7, 8]


def test_equal_scores_under_another_repeat_are_no_copies(tmp_path):
    def added(*repeats):
        rows = "".join(f"{n},j,m,7,{each}\n" for n in range(6) for each in repeats)
        return imported(tmp_path, "question,judge,model,score,repeat\n" + rows)["added"]["scores"]

    assert [added(0), added(1), added(0, 1, 2)] == [6, 6, 6]


def test_a_third_opinion_that_matches_either_of_two_is_no_copy(tmp_path):
    header = "question,judge,model,score\n"
    imported(tmp_path, header + "".join(f"{n},j,m,2\n{n},j,m,9\n" for n in range(6)))
    third = header + "".join(f"{n},j,m,{(2, 9)[n % 2]}\n" for n in range(6))
    assert imported(tmp_path, third)["added"]["scores"] == 6
