"""Layouts: who sees what, and how evenly."""

from collections import Counter
from itertools import combinations

import pytest
from hypothesis import assume, given, settings
from hypothesis import strategies as st

from peerjury.actors.protocols.tournament.design import Design
from peerjury.actors.protocols.tournament.layout import lay_out
from peerjury.events.plan.plan import Plan
from tests.support.studies.designs import ballots, error_and_coverage


def design_of(both, authors=0, judges=0, seed=0, **tournament):
    roles = [["ask", "answer", "judge"]] * both + [["ask", "answer"]] * authors
    models = [
        {"name": f"m{n}", "model": "simulated/m", "lab": f"lab{n % 5}", "roles": each}
        for n, each in enumerate(roles + [["judge"]] * judges)
    ]
    return Design.of(
        Plan.model_validate({"seed": seed, "models": models, "tournament": tournament})
    )


def peers(slate):
    return [a for a in slate.authors if a != slate.judge and a not in slate.anchors]


@settings(derandomize=True, deadline=None, max_examples=150)
@given(
    panel=st.tuples(st.integers(0, 12), st.integers(0, 3), st.integers(0, 3)),
    judges=st.one_of(st.just("all"), st.integers(1, 11)),
    size=st.integers(2, 8),
)
def test_every_answer_gets_exactly_its_judges_on_ballots_that_fit(panel, judges, size):
    others = panel[0] + panel[2] - bool(panel[0])
    assume(panel[0] + panel[1] >= 2 and others >= (1 if judges == "all" else judges))
    design = design_of(*panel, judges_per_answer=judges, ballot_size=size, bias_sample=0.5)
    for index in range(4):
        slates = lay_out([design], index)
        pairs = Counter((slate.judge, author) for slate in slates for author in peers(slate))
        assert set(pairs.values()) == {1}
        assert len(pairs) * (3 if design.samples(index) else 1) == design.peer_scores(index)
        for author in design.authors:
            wanted = len(set(design.judges) - {author}) if judges == "all" else judges
            assert sum(pair[1] == author for pair in pairs) == wanted
        assert all(peers(slate) and len(slate.authors) <= size for slate in slates)
        judging = {slate.judge for slate in slates} & set(design.authors)
        own = [slate.judge for slate in slates if slate.judge in slate.authors]
        assert sorted(own) == sorted(judging if design.samples(index) else ())


@settings(derandomize=True, deadline=None, max_examples=100)
@given(
    panel=st.integers(4, 9),
    joiners=st.integers(0, 4),
    judges=st.sampled_from([(1, 1), (1, 3), (2, "all"), ("all", "all")]),
    size=st.integers(2, 6),
)
def test_an_extension_keeps_every_slate_and_repeats_no_score(panel, joiners, judges, size):
    before = design_of(panel, judges_per_answer=judges[0], ballot_size=size, bias_sample=0.3)
    after = design_of(panel + joiners, judges_per_answer=judges[1], ballot_size=size, bias_sample=1)
    for index in range(3):
        old, new = lay_out([before], index), lay_out([before, after], index)
        assert new[: len(old)] == old
        pairs = Counter((s.judge, a) for s in new for a in s.authors if a not in s.anchors)
        assert set(pairs.values()) == {1}
        assert all((s.judge, a) in pairs for s in new for a in s.anchors)
        assert all(len(set(s.authors)) == len(s.authors) <= size for s in new)
        for author in after.authors:
            wanted = len(after.judges) - 1 if author in before.authors else 3
            got = sum(pair[1] == author != pair[0] for pair in pairs)
            assert got >= (wanted if judges[1] == "all" else judges[1])


def test_in_a_full_design_each_answer_takes_each_position_once():
    slates = lay_out([design_of(8)], 0)
    assert len({(a, place) for slate in slates for place, a in enumerate(slate.authors)}) == 64


def test_split_ballots_are_near_equal_and_mix_the_models():
    design = design_of(21)
    slates = lay_out([design], 0) + lay_out([design], 1)
    assert {len(slate.authors) for slate in slates} == {7}
    assert len({frozenset(slate.authors) for slate in slates}) == len(slates)


def test_a_sparse_design_balances_judges_labs_pairs_and_positions():
    design = design_of(20, judges_per_answer=3, ballot_size=5, bias_sample=0)
    laid = [lay_out([design], index) for index in range(100)]
    slates = [slate for each in laid for slate in each]

    def spread(items, kinds):
        counts = Counter(items)
        assert len(counts) == kinds
        return (max(counts.values()) - min(counts.values())) / (counts.total() / kinds)

    assert spread((s.judge for s in slates), 20) == 0
    assert spread(((s.judge, a) for s in slates for a in s.authors), 380) < 0.6
    assert spread((p for s in slates for p in combinations(sorted(s.authors), 2)), 190) < 0.3
    assert spread((p for s in slates for p in enumerate(s.authors)), 100) < 0.15
    lab = dict(zip(design.judges, design.labs, strict=True))
    juries = [{lab[s.judge] for s in each if a in s.authors} for each in laid for a in lab]
    assert sum(len(jury) == 3 for jury in juries) / len(juries) > 0.75


def test_in_a_sparse_design_a_judges_own_answer_takes_every_position():
    design = design_of(20, judges_per_answer=3, ballot_size=5, bias_sample=1)
    slates = [slate for index in range(20) for slate in lay_out([design], index)]
    places = Counter(slate.authors.index(slate.judge) for slate in slates)
    assert len(places) == 5 and max(places.values()) < 1.3 * min(places.values())


@pytest.mark.parametrize("share", [0, 0.2, 0.35, 1])
def test_the_bias_sample_is_the_stated_share_and_holds_smaller_ones(share):
    design, smaller = design_of(3, bias_sample=share), design_of(3, bias_sample=share / 2)
    sample = set(filter(design.samples, range(200)))
    assert len(sample) == round(200 * share)
    assert sample >= set(filter(smaller.samples, range(200)))
    assert abs(sum(index < 30 for index in sample) - 30 * share) <= 1.5


def test_a_sparse_design_loses_little_and_its_intervals_cover():
    full, sparse = ballots(16, 60), ballots(16, 60, judges_per_answer=3)
    (full_error, _), (error, coverage) = (error_and_coverage(each, 20) for each in (full, sparse))
    assert len(sparse.marks) < 0.21 * len(full.marks)
    assert full_error < error < 1.25 * full_error
    assert 0.9 < coverage < 0.99
