import numpy as np
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import ndimage

from maxmargin.speech.segments import Segmenter, SegmentLengths


def segment(scores, rules, size=None):
    segmenter, size = Segmenter(rules), size or len(scores)
    found = [
        s for i in range(0, len(scores), size) for s in segmenter.push(scores[i : i + size], False)
    ]
    return (100 * np.reshape(found + segmenter.push(scores[:0], True), (-1, 2))).round().astype(int)


def by_frames(marks, rules):
    """The same rules, on the whole array."""
    marks, result = marks.copy(), np.zeros(len(marks), bool)
    for (gap,) in ndimage.find_objects(ndimage.label(~marks)[0]):
        is_short = gap.stop - gap.start < max(rules.min_pause, 2 * rules.padding + 1)
        marks[gap] = is_short and gap.start > 0 and gap.stop < len(marks)
    for (run,) in ndimage.find_objects(ndimage.label(marks)[0]):
        if run.stop - run.start >= rules.min_speech:
            result[max(run.start - rules.padding, 0) : run.stop + rules.padding] = True
    return result


@settings(max_examples=200)
@given(
    st.integers(0, 999),
    st.builds(
        SegmentLengths,
        st.integers(0, 15),
        st.integers(0, 30),
        st.integers(0, 25),
        st.none() | st.integers(30, 90),
    ),
    st.integers(1, 50),
)
def test_segments_follow_the_rules_however_the_scores_arrive(seed, rules, size):
    scores = ndimage.gaussian_filter1d(np.random.default_rng(seed).normal(size=500), 4)
    found, marks = segment(scores, rules), np.zeros(500, bool)
    np.testing.assert_array_equal(segment(scores, rules, size), found)
    for start, end in found:
        assert max(rules.min_speech, 1) <= end - start <= (rules.max_length or 500)
        marks[start:end] = True
    np.testing.assert_array_equal(marks, by_frames(scores > 0, rules))
    assert (np.diff(found.ravel()) >= 0).all()


def test_a_long_segment_splits_at_its_deepest_pause():
    scores = np.ones(300)
    scores[100:105], scores[160:171] = -0.2, -1.0
    assert segment(scores, SegmentLengths(10, 35, 0, 200)).tolist() == [[0, 165], [165, 300]]
