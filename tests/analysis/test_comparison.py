import random

import numpy as np
import pytest
from scipy import stats

from engine.analysis.comparison import compare_runs
from engine.analysis.statistics import difference_interval
from engine.errors import UserError
from tests.support import FINANCE_REASONING, SMALL, imported, needs_finance_reasoning, train


def second_row(workspace, theirs, ours, margin=0.02):
    imported(workspace, "theirs", theirs)
    imported(workspace, "ours", ours)
    return compare_runs(workspace, ["theirs", "ours"], margin=margin).rows[1]


@needs_finance_reasoning
def test_the_published_results_import_and_their_statistics_match_scipy(finsd):
    published = {
        "gpt-4o-2024-11-20": 65.55,
        "deepseek-r1": 83.19,
        "qwq-32b-preview": 63.45,
        "llama3.3-70b-instruct": 50.42,
    }
    for name in published:
        finsd("import", FINANCE_REASONING / "results" / f"{name}.json", "--name", name)
    right = {
        name: np.array([item["correct"][0][0] for item in finsd.json("items", name)], int)
        for name in published
    }
    reference, *rows = finsd.json("compare", *published)["rows"]
    assert [100 * row["accuracy"] for row in (reference, *rows)] == pytest.approx(
        list(published.values()), abs=1
    )
    for row in rows:
        difference = right[row["name"]] - right[reference["name"]]
        gained, lost = int((difference > 0).sum()), int((difference < 0).sum())
        assert (row["gained"], row["lost"], row["test"]) == (gained, lost, "McNemar")
        assert row["p_value"] == pytest.approx(stats.binomtest(gained, gained + lost).pvalue, rel=1e-9)
        interval = stats.bootstrap((difference,), np.mean, method="percentile", rng=0).confidence_interval
        assert (row["delta"], *row["interval"]) == pytest.approx((difference.mean(), *interval), abs=0.009)
    assert [row["verdict"] for row in rows] == ["different", "undecided", "different"]
    [attempt] = finsd.json("item", "deepseek-r1", "test-2060")["attempts"]
    assert len(attempt["steps"]) > 10 and attempt["steps"][-1][1] <= attempt["answer_start"]
    assert "test-2060" in [
        item["id"] for item in finsd.json("items", "deepseek-r1", "--search", "smith foundation")
    ]


@pytest.mark.parametrize("seed", range(4))
def test_with_replicates_the_p_value_is_scipys_exact_permutation_test(workspace, seed):
    rng = random.Random(seed)
    theirs, ours = (
        ["".join(rng.choices("Rw", weights, k=k)) for _ in range(12)]
        for weights, k in (((1, 1), 3), ((2, 1), 2))
    )
    means = [[marks.count("R") / len(marks) for marks in side] for side in (ours, theirs)]
    exact = stats.permutation_test(
        means, lambda a, b: np.mean(a - b), permutation_type="samples", n_resamples=np.inf
    )
    row = second_row(workspace, theirs, ours)
    assert (row.test, row.p_value, row.delta) == (
        "permutation",
        pytest.approx(exact.pvalue),
        pytest.approx(exact.statistic),
    )


def test_copies_of_a_replicate_add_no_certainty(workspace):
    theirs, ours = "R" * 20 + "w" * 20, "w" * 5 + "R" * 25 + "w" * 10
    for name, marks, copies in (("a", theirs, 1), ("b", ours, 1), ("c", theirs, 5), ("d", ours, 5)):
        imported(workspace, name, [mark * copies for mark in marks])
    once, five_times = (compare_runs(workspace, pair).rows[1] for pair in ("ab", "cd"))
    assert (five_times.interval, five_times.p_value) == (once.interval, once.p_value)


def test_seeds_that_disagree_widen_the_interval():
    base, seeds = (
        np.zeros((1, 400)),
        np.array([[1.0] * share + [0.0] * (400 - share) for share in (0, 120, 240)]),
    )
    pooled, apart = (
        np.diff(difference_interval(ours, base)) for ours in (seeds.mean(0, keepdims=True), seeds)
    )
    assert apart > 4 * pooled


@pytest.mark.parametrize(("count", "verdict"), [(8, "undecided"), (238, "equivalent")])
def test_identical_results_are_equivalent_only_on_enough_problems(workspace, count, verdict):
    assert second_row(workspace, "Rw" * (count // 2), "Rw" * (count // 2)).verdict == verdict


def test_problems_are_paired_by_content_and_a_mismatch_is_said(workspace):
    row = second_row(workspace, "wwwRRR", "RRR")
    assert (row.paired, row.delta, row.gained) == (3, 1, 3)
    assert row.notes == ["different problems: compared on the 3 shared, of 3 and 6"]
    imported(workspace, "apart", "R", question="Another?")
    with pytest.raises(UserError, match="no problem in common"):
        compare_runs(workspace, ["theirs", "apart"])


def test_other_settings_budgets_versions_and_samplers_are_pointed_out(finsd, workspace):
    train(finsd.root, "a", *SMALL, "epochs=0")
    other = train(finsd.root, "b", *SMALL, "epochs=0", "eval.max_tokens=40")
    workspace.update("runs", {"id": other.id}, sampler="other", versions={"finsd": "0.0.1"})
    row = compare_runs(workspace, ["a", "b"]).rows[1]
    assert row.differs == {"eval.max_tokens": 40}
    assert [note.partition(":")[0] for note in row.notes] == [
        "different token budgets",
        "different samplers",
        "different versions of finsd",
    ]


def test_one_run_is_compared_with_its_base_and_an_epoch_can_be_named(practised):
    checkpoints = practised.json("show", "practice")["checkpoints"]
    for names, epochs in ((["practice"], (0, -1)), (["practice@2", "practice@4"], (2, 4))):
        rows = practised.json("compare", *names)["rows"]
        assert [row["accuracy"] for row in rows] == pytest.approx(
            [checkpoints[e]["accuracy"] for e in epochs]
        )
    assert "practice is better than practice@base" in practised("compare", "practice").stdout


def test_a_seed_that_was_resumed_with_a_smaller_batch_stays_in_its_arm(finsd, workspace):
    train(finsd.root, "a", *SMALL, "epochs=1", "seed=1")
    train(finsd.root, "b", *SMALL, "epochs=1", "seed=2", "sampler.batch_tokens=2000")
    assert compare_runs(workspace, ["a", "b"], base=True).arms[1].runs == ["a", "b"]
