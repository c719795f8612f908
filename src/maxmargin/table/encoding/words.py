"""Texts as counts of words. Saved models rely on `split_words`, so it cannot change."""

import re
import unicodedata
from collections.abc import Sequence

import numpy as np
import pyarrow as pa
from scipy import sparse
from sklearn.feature_extraction.text import CountVectorizer
from sklearn.preprocessing import normalize

from maxmargin.base.arrays import FloatArray

MOST_WORDS = 50_000
_FEW_TEXTS = 50  # Among fewer, even a word that only one text has is kept.
# Thai, Lao, Myanmar, Khmer, kana and Han put no spaces between words, and Hangul few.
_UNSPACED = "\u0e00-\u0eff\u1000-\u109f\u1780-\u17ff\u3041-\u30fa\u30fc\u3400-\u9fff\uac00-\ud7af"
_MARKS = "\u0300-\u036f\u0591-\u05bd\u064b-\u065f\u0900-\u0963\u0966-\u0dff"  # which \w leaves out
_RUNS = re.compile(f"([{_UNSPACED}]+)|((?:[^\\W{_UNSPACED}]|[{_MARKS}]){{2,}})")


def split_words(text: str) -> list[str]:
    """Return the words of two characters or more. A script without spaces gives bigrams."""
    words: list[str] = []
    for run, word in _RUNS.findall(unicodedata.normalize("NFKC", text).casefold()):
        words += [word] if word else [run[i : i + 2] for i in range(max(len(run) - 1, 1))]
    return words


def find_vocabulary(texts: pa.Array) -> tuple[list[str], FloatArray]:
    """Return the commonest words that two texts share, and their inverse document frequencies."""
    least = 1 if len(texts) < _FEW_TEXTS else 2
    counter = CountVectorizer(
        analyzer=split_words, min_df=least, max_features=MOST_WORDS, binary=True
    )
    try:
        holders = np.asarray(counter.fit_transform(texts.fill_null("").to_pylist()).sum(axis=0))[0]
    except ValueError:  # There is no such word.
        return [], np.empty(0)
    return counter.get_feature_names_out().tolist(), 1 + np.log((1 + len(texts)) / (1 + holders))


def weigh_words(texts: pa.Array, words: Sequence[str], rarities: FloatArray) -> sparse.csr_array:
    """Return (1 + log count) × rarity for each text and word, in rows of length 1 or 0."""
    counter = CountVectorizer(analyzer=split_words, vocabulary=words, dtype=np.float64)
    weights = sparse.csr_array(counter.transform(texts.fill_null("").to_pylist()))
    weights.data = (1 + np.log(weights.data)) * rarities[weights.indices]
    return normalize(weights, copy=False) if len(texts) else weights
