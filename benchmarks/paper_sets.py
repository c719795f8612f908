"""The public sets of Zhang and Wu's Table I, with the accuracies of their Tables II and IV."""

from functools import partial

import numpy as np
from common import data_path, load_classes
from sklearn.datasets import load_svmlight_file
from sklearn.feature_extraction.text import TfidfTransformer


def newsgroups() -> tuple[np.ndarray, np.ndarray]:
    counts, labels = load_svmlight_file(str(data_path("tables/newsgroups_rec.svmlight.gz")))
    return TfidfTransformer().fit_transform(counts), labels


def table(name: str, *classes: object, rows: slice = slice(None)) -> partial:
    return partial(load_classes, name, classes, rows)


# The loader, then the paper's SVR-MMC (linear, polynomial, RBF) and SVR-MKC.
TWO_CLASS = {
    "echocardiogram*": (table("echocardiogram"), 87.02, 93.13, 94.66, 94.66),
    "spectf": (table("spectf"), 80.16, 79.40, 83.90, 80.52),
    "heart": (table("heart"), 78.15, 78.15, 82.22, 77.41),
    "haberman": (table("haberman"), 73.53, 73.86, 74.18, 76.14),
    "liver": (table("liver"), 58.55, 63.19, 62.03, 65.22),
    "ionosphere": (table("ionosphere"), 81.77, 75.78, 79.77, 78.06),
    "vote": (table("vote"), 84.83, 86.21, 84.14, 89.20),
    "clean1*": (table("musk_clean1"), 95.59, 93.07, 99.79, 98.53),
    "australian*": (table("australian"), 69.71, 84.78, 95.22, 95.51),
    "breast": (table("breast"), 85.41, 96.14, 96.71, 97.00),
    "pima*": (table("pima"), 92.19, 93.37, 92.97, 95.70),
    "german": (table("german"), 70.10, 70.80, 70.60, 71.70),
    "satellite 1-2": (table("satellite", 1, 2, rows=slice(4435)), 98.19, 97.03, 97.16, 98.65),
    "letter A-B": (table("letter", "A", "B"), 82.89, 89.07, 92.09, 95.18),
    "abalone M-F": (table("abalone", "M", "F"), 53.90, 55.98, 55.45, 56.83),
    "krvskp": (table("krvskp"), 59.42, 65.24, 70.43, 70.02),
    "waveform 1-2": (table("waveform", 1, 2), 94.44, 95.07, 94.86, 95.07),
    "spambase*": (table("spambase"), 99.04, 100.0, 100.0, 100.0),
    "mnist 1-7": (table("mnist", 1, 7), 97.72, 95.91, 98.98, 98.53),
    "mnist 2-7": (table("mnist", 2, 7), 94.43, 95.66, 97.75, 95.98),
    "mnist 3-8": (table("mnist", 3, 8), 88.41, 90.22, 95.36, 94.75),
    "mnist 8-9": (table("mnist", 8, 9), 81.78, 91.71, 96.98, 95.01),
    "covtype 1-2*": (table("covtype_10k", 1, 2), 57.22, 66.72, 69.00, None),
}
# The loader, then the paper's SVR-M3C (linear, RBF).
MANY_CLASS = {
    "dermatology": (table("dermatology"), 50.82, 71.86),
    "iris": (table("iris"), 84.67, 88.00),
    "balance": (table("balance"), 88.16, 87.68),
    "shuttle": (table("shuttle", rows=slice(-14500, None)), 86.97, 87.15),
    "libras 1-7": (table("libras", *range(1, 8)), 75.60, 74.40),
    "synthetic": (table("synthetic_control"), 51.33, 61.67),
    "optdigits 03689": (table("optdigits", *"03689"), 59.71, 93.54),
    "optdigits 12457": (table("optdigits", *"12457"), 85.25, 88.87),
    "pendigits 03689": (table("pendigits", *"03689"), 63.78, 65.44),
    "pendigits 12457": (table("pendigits", *"12457"), 63.79, 40.44),
    "newsgroups": (newsgroups, 89.19, 82.23),
}
# A star marks a set whose public copy does not match the paper's, so that its figure is no target.
TABLE_I = {name: entry[0] for name, entry in (TWO_CLASS | MANY_CLASS).items()}
