"""The model behind "auto", which the first run downloads. Run this file to save an example."""

import json
import shutil
from pathlib import Path

import numpy as np
import pytest

import maxmargin as mm
from maxmargin.table.sentences.locate import find_files
from maxmargin.table.sentences.record import DEFAULT

pytestmark = [pytest.mark.slow, pytest.mark.xdist_group("download")]
SAVED = Path(__file__).parent / "saved" / "2.model"
# No two texts share a word.
FOOD = ["tasty pasta", "fresh bread", "grilled salmon", "vegetable soup", "chocolate cake"]
CODE = ["python compiler", "software bug", "database query", "linux kernel", "java debugger"]
TABLE = {"text": FOOD + CODE, "topic": ["food"] * 5 + ["code"] * 5}
NEW = {"text": ["roast chicken with rice", "my program throws an exception"]}


def clusterer(embed, **more):
    return mm.TableModel(
        mm.MaxMarginClustering(2, random_state=0), text="text", embed=embed, **more
    )


def test_texts_without_a_shared_word_are_grouped_by_their_meaning():
    model = clusterer("auto").fit(TABLE)
    food, code = model.predict(NEW)
    assert food != code
    assert model.labels_.tolist() == [food] * 5 + [code] * 5


def test_the_vectors_are_those_that_sentence_transformers_documents():
    texts = ["The weather is lovely today.", "It's so sunny outside!", "He drove to the stadium."]
    model = clusterer("auto", scale="none").fit(TABLE)
    vectors = model.transform({"text": [*texts, "word " * 254, "word " * 254 + "cake " * 999]})
    cosines = (vectors[:3] @ vectors[:3].T)[np.triu_indices(3, 1)]
    np.testing.assert_allclose(cosines, [0.6660, 0.1046, 0.1411], atol=2e-4)
    np.testing.assert_array_equal(vectors[3], vectors[4])


def test_a_copy_in_a_folder_is_recognised(tmp_path):
    copy = shutil.copytree(find_files(DEFAULT), tmp_path / "copy")
    used = clusterer(copy).fit(TABLE).encoder_.sentence_model
    assert (used.pooling, used.max_tokens, used.folder) == ("mean", 256, str(copy))


def test_the_saved_example_predicts_as_it_did():
    model, expected = mm.load(SAVED), json.loads(SAVED.with_suffix(".json").read_text())
    np.testing.assert_allclose(model.decision_function(NEW), expected, atol=1e-3)
    assert model.predict(NEW).tolist() == ["food", "code"]


if __name__ == "__main__" and not SAVED.exists():
    estimator = mm.MaxiMinMarginClassifier(random_state=0)
    example = mm.TableModel(estimator, target="topic", text=["text"], embed="auto").fit(TABLE)
    mm.save(example, SAVED)
    SAVED.with_suffix(".json").write_text(json.dumps(example.decision_function(NEW).tolist()))
