"""Each public figure draws the numbers that it is given."""

import io

import numpy as np
import pandas as pd
import pytest
from matplotlib.figure import Figure

from maxmargin import MPMClassifier, plot
from maxmargin.speech import Segment


@pytest.fixture
def ax():
    yield (ax := Figure().subplots())
    ax.figure.savefig(io.BytesIO(), dpi=20)  # Some faults show only when it is drawn.


def texts(labels):
    return [label.get_text().strip() for label in labels]


def test_the_confusion_matrix_counts_weights_and_shades_by_row(ax):
    plot.confusion_matrix(list("aaab"), list("aabb"), sample_weight=[1, 2, 1, 5], ax=ax)
    assert texts(ax.texts) == ["3", "1", "0", "5"]
    assert ax.images[0].get_array().tolist() == [[0.75, 0.25], [0, 1]]


def test_precision_is_drawn_against_recall_beside_the_class_share(ax):
    plot.precision_recall(list("aabab"), [1, 2, 3, 4, 5], ["a", "b"], ax=ax)
    curve, share = ax.lines
    assert {(1, 2 / 3), (0.5, 1)} <= set(map(tuple, curve.get_xydata()))
    assert share.get_ydata()[0] == 0.4
    assert texts(ax.get_legend().texts) == ["b: mean precision 0.833"]


@pytest.mark.parametrize("n_classes", [2, 3])
def test_calibration_sets_each_groups_share_against_its_probability(ax, n_classes):
    chance = np.repeat([0.6, 0.9], 30)
    truth = np.r_[np.arange(30) < 6, np.arange(30) < 15].astype(int)
    chances = np.column_stack([1 - chance, chance, 0 * chance])[:, :n_classes]
    plot.calibration(truth, chances, range(n_classes), ax=ax)
    np.testing.assert_allclose(ax.lines[0].get_xydata(), [[0.6, 0.2], [0.9, 0.5]])


def test_the_largest_weights_are_shown_with_their_signs(ax):
    model = MPMClassifier.from_moments([[0, 0, 0], [1, -4, 2]], [np.eye(3)] * 2)
    plot.weights(model, ["small", "large", "middle"], most=2, ax=ax)
    middle, large = (bar.get_width() for bar in ax.patches)
    assert texts(ax.get_yticklabels()) == ["middle", "large"]
    assert middle > 0
    assert large / middle == pytest.approx(-2)


def test_sizes_are_counted_and_outliers_are_black(ax):
    plot.cluster_sizes([1, 0, 1, -1, 1, 0], ax=ax)
    assert [bar.get_height() for bar in ax.patches] == [1, 2, 3]
    assert [bar.get_facecolor() == (0, 0, 0, 1) for bar in ax.patches] == [True, False, False]


def test_traits_are_in_standard_deviations_with_the_most_telling_first(ax):
    table = pd.DataFrame({"noise": [0, 1, 0, 1], "telling": [0, 0, 6, 6]})
    plot.cluster_traits(table, [0, 0, 1, 1], ax=ax)
    assert texts(ax.get_yticklabels()) == ["telling", "noise"]
    np.testing.assert_allclose(ax.images[0].get_array(), [[-2, 2], [0, 0]])


@pytest.mark.parametrize(
    ("draw", "points"),
    [(plot.regression_fit, [[2, 1], [3, 5]]), (plot.residuals, [[2, -1], [3, 2]])],
)
def test_a_regression_is_drawn_against_its_predictions(ax, draw, points):
    assert draw([1, 5], [2, 3], ax=ax).collections[0].get_offsets().tolist() == points


def test_intervals_are_ordered_by_prediction_and_mark_the_values_outside(ax):
    plot.intervals([9, 1, 7], [8, 2, 5], [[6, 10], [0, 4], [4, 6]], ax=ax)
    held, outside = (line.get_xydata().tolist() for line in ax.lines)
    assert (held, outside) == ([[0, 1], [2, 9]], [[1, 7]])
    ends = [bar[:, 1].tolist() for bar in ax.collections[0].get_segments()]
    assert ends == [[0, 4], [4, 6], [6, 10]]


def test_a_forecast_runs_on_past_the_known_values(ax):
    plot.forecast([0, 1, 2], [5, 6, np.nan], [4, 6, 8], [[3, 5], [5, 7], [6, 11]], ax=ax)
    lines = [line.get_ydata() for line in ax.lines]
    np.testing.assert_array_equal(lines, [[5, 6, np.nan], [4, 6, 8]])
    assert ax.collections[0].get_paths()[0].get_extents().extents.tolist() == [0, 3, 2, 11]


def test_the_spectrogram_shows_a_tone_at_its_frequency_and_time(ax):
    time = np.arange(16_000) / 8000
    (image,) = plot.spectrogram(np.sin(2000 * np.pi * time) * (time > 1), 8000, ax=ax).images
    levels, (_, seconds, _, top) = image.get_array(), image.get_extent()
    assert seconds == pytest.approx(2, abs=0.05)
    assert levels[:, 150].argmax() / len(levels) * top == pytest.approx(1000, abs=20)
    assert levels[:, 50].max() < levels[:, 150].max() - 60


def test_speech_scores_keep_their_peaks_and_shade_the_segments(ax):
    scores = np.zeros(100_000)
    scores[54_321] = 3
    line, shade = plot.speech_scores(scores, [Segment(2.0, 5.0)], ax=ax).collections
    assert line.get_paths()[0].get_extents().y1 == 3
    assert shade.get_paths()[0].get_extents().intervalx.tolist() == [2, 5]
