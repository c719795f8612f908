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

# Tables III and V: the paper's CPU seconds and its count of labellings, for the same methods.
TIMES = {
    "echocardiogram*": [(0.14, 2), (1.50, 3), (1.72, 9), (2.53, 2)],
    "spectf": [(0.32, 2), (2.64, 4), (5.06, 4), (5.56, 5)],
    "heart": [(1.03, 3), (1.30, 2), (0.92, 3), (5.00, 5)],
    "haberman": [(0.49, 2), (0.72, 2), (1.14, 3), (15.80, 16)],
    "liver": [(0.12, 2), (1.31, 2), (1.52, 3), (3.73, 3)],
    "ionosphere": [(2.26, 4), (4.43, 3), (3.14, 8), (1.93, 3)],
    "vote": [(0.09, 2), (5.08, 3), (2.72, 3), (18.74, 8)],
    "clean1*": [(1.04, 2), (62.24, 3), (3.45, 3), (102.88, 8)],
    "australian*": [(1.14, 2), (6.55, 4), (3.75, 3), (17.55, 11)],
    "breast": [(0.64, 2), (8.46, 6), (0.80, 2), (28.53, 25)],
    "pima*": [(0.45, 3), (3.24, 2), (0.35, 2), (37.08, 30)],
    "german": [(0.48, 2), (1.69, 2), (1.17, 2), (8.68, 4)],
    "satellite 1-2": [(1.08, 3), (8.25, 3), (1.17, 2), (18.31, 4)],
    "letter A-B": [(2.07, 3), (3.04, 2), (2.38, 4), (7.15, 2)],
    "abalone M-F": [(0.36, 2), (15.73, 2), (1.07, 2), (20.39, 2)],
    "krvskp": [(1.60, 2), (44.47, 3), (22.74, 7), (291.20, 14)],
    "waveform 1-2": [(0.95, 4), (40.94, 2), (5.27, 5), (34.07, 4)],
    "spambase*": [(1.87, 3), (31.84, 3), (2.86, 3), (29.37, 3)],
    "mnist 1-7": [(13.00, 3), (650.74, 2), (238.12, 3), (3824.46, 4)],
    "mnist 2-7": [(39.81, 27), (3768.91, 8), (417.87, 3), (3339.20, 6)],
    "mnist 3-8": [(15.00, 2), (1903.10, 4), (306.55, 3), (2625.30, 5)],
    "mnist 8-9": [(14.08, 4), (2545.30, 5), (642.05, 3), (5062.45, 7)],
    "covtype 1-2*": [(2423.70, 2), (4218.10, 3), (4772.76, 4), (None, None)],
    "dermatology": [(295.06, 8), (21.16, 7)],
    "iris": [(0.88, 3), (16.99, 20)],
    "balance": [(45.87, 15), (0.89, 3)],
    "shuttle": [(15.31, 3), (205.23, 2)],
    "libras 1-7": [(5.35, 2), (2.85, 2)],
    "synthetic": [(6.81, 5), (21.17, 5)],
    "optdigits 03689": [(17.35, 3), (2.45, 2)],
    "optdigits 12457": [(10.48, 4), (2.49, 2)],
    "pendigits 03689": [(3.48, 2), (78.00, 5)],
    "pendigits 12457": [(1.67, 2), (131.46, 7)],
    "newsgroups": [(104.95, 2), (1158.08, 2)],
}
