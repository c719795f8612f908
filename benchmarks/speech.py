"""How well, and how cheaply, is speech found? Name the parts to run: accuracy, cost, paper."""

import tempfile
import time
import warnings
from collections.abc import Callable
from pathlib import Path

import matplotlib.pyplot as plt
import numpy as np
import soundfile
import soxr
from common import header, row, run_measured, run_parts
from sklearn.cluster import KMeans
from sklearn.metrics import roc_auc_score, roc_curve
from sklearn.metrics.pairwise import rbf_kernel
from sklearn.svm import SVC
from speech_peers import PEERS, silero
from speech_sets import NOISES, RATE, Recording, groups, mixture, to_frames

from maxmargin.speech import detect_speech
from maxmargin.speech.features import LEVEL, PAPER_VIEWS, VIEWS, Features
from maxmargin.speech.learning import fit_boundary, paper_gamma
from maxmargin.speech.segments import Segmenter, SegmentLengths

SEED = 3  # The detector was designed with the mixtures of seeds 0 to 2.


def ours(recording: Recording, **options: object) -> np.ndarray:
    return to_frames(
        detect_speech(recording.samples, recording.rate, **options), len(recording.truth)
    )


def smoothed(marks: np.ndarray) -> np.ndarray:
    return to_frames(Segmenter(SegmentLengths(10, 35, 3, None)).push(marks - 0.5, True), len(marks))


def accuracy() -> None:
    sets = groups(SEED)
    header("Frame accuracy, %", ["Method", *sets])

    def show(name: str, found: dict[str, list[np.ndarray]]) -> None:
        scores = [
            [
                np.mean(np.resize(m, len(r.truth)) == r.truth)
                for m, r in zip(found[g], sets[g], strict=True)
            ]
            for g in sets
        ]
        row(name, *(f"{100 * np.mean(score):.1f}" for score in scores))

    for name, method in {"maxmargin": ours, **PEERS}.items():
        found = {group: list(map(method, sets[group])) for group in sets}
        show(name, found)
        if name in PEERS:
            show("with our smoothing", {group: list(map(smoothed, found[group])) for group in sets})


def cost() -> None:
    header("An hour of audio", ["Method", "CPU seconds", "Peak MB"])
    minutes = [
        soxr.resample(mixture([NOISES[i % 8]], 5, i).samples, RATE, 16_000) for i in range(60)
    ]
    hour = Recording(np.concatenate(minutes), 16_000, np.zeros(360_000))
    for name, method in {"detect_speech, 16 kHz": ours, "Silero, 16 kHz": silero}.items():
        start = time.process_time()
        method(hour)
        row(name, f"{time.process_time() - start:.1f}", "")
    with tempfile.TemporaryDirectory() as folder:
        for rate, n_channels in [(16_000, 1), (44_100, 2)]:
            with soundfile.SoundFile(f"{folder}/hour.wav", "w", rate, n_channels) as out:
                for minute in minutes:
                    out.write(np.tile(soxr.resample(minute, 16_000, rate)[:, None], n_channels))
            usage = run_measured("speech", f"{folder}/hour.wav", "-q")
            row(
                f"the command, {rate / 1000:g} kHz × {n_channels}",
                f"{usage.cpu:.1f}",
                usage.megabytes,
            )


def features_of(recording: Recording) -> np.ndarray:
    return Features(RATE).push(recording.samples[:, None], True).astype(float)


def supervised(train: np.ndarray, truth: np.ndarray, views: tuple[slice, ...]) -> object:
    """An SVM on a weighted sum of RBF kernels, each weight refitted to its share of the norm."""
    gammas, weights = [paper_gamma(train[:, v]) for v in views], np.full(len(views), 1 / len(views))

    def kernels(A: np.ndarray, B: np.ndarray) -> np.ndarray:
        return np.array(
            [rbf_kernel(A[:, v], B[:, v], g) for v, g in zip(views, gammas, strict=True)]
        )

    grams = kernels(train, train)
    for _ in range(1 if len(views) == 1 else 15):
        model = SVC(kernel="precomputed").fit(np.tensordot(weights, grams, 1), truth)
        dual, kept, used = model.dual_coef_[0], model.support_, weights
        norms = weights * np.sqrt(grams[:, kept][:, :, kept] @ dual @ dual)
        weights = norms / norms.sum()
    return lambda X: np.tensordot(used, kernels(X, train[kept]), 1) @ dual + model.intercept_


def k_means(train: np.ndarray, views: tuple[slice, ...]) -> object:
    widths = [view.stop - view.start for view in views]
    columns = np.r_[views]
    unit = train[:, columns].std(axis=0) * np.sqrt(widths).repeat(widths)
    model = KMeans(2, n_init=10, random_state=0).fit(train[:, columns] / unit)
    sign = np.sign(np.corrcoef(model.labels_, train[:, LEVEL])[0, 1])
    return lambda X: -sign * np.diff(model.transform(X[:, columns] / unit) ** 2)[:, 0]


def clustered(X: np.ndarray, views: tuple[slice, ...], method: str) -> Callable:
    tree = fit_boundary(X, views, method, seed=0)
    return lambda rows: tree(rows)[:, 0]


def paper() -> None:
    """Tables VII and VIII: 1000 training frames at 5 dB, and raw decisions on another recording."""
    short, long, both = PAPER_VIEWS[:1], PAPER_VIEWS[1:], PAPER_VIEWS
    methods = {
        "SVM, W2 †": lambda X, y: supervised(X, y, short),
        "SVM, W14 †": lambda X, y: supervised(X, y, long),
        "Multiple-kernel SVM, both †": lambda X, y: supervised(X, y, both),
        "SVR-MMC, W2": lambda X, _: clustered(X, short, "svrmmc"),
        "SVR-MMC, W14": lambda X, _: clustered(X, long, "svrmmc"),
        "SVR-MKC, both": lambda X, _: clustered(X, both, "svrmkc"),
        "k-means, both": lambda X, _: k_means(X, both),
        "Multiple-kernel SVM, our views †": lambda X, y: supervised(X, y, VIEWS),
        "Margin clustering, our views": lambda X, _: clustered(X, VIEWS, "maxmargin"),
        "k-means, our views": lambda X, _: k_means(X, VIEWS),
    }
    pairs = [
        [mixture([n], 5, 100 * SEED + 2 * i + j, 120) for j in (0, 1)] for i, n in enumerate(NOISES)
    ]
    data = [[(features_of(r), r.truth) for r in pair] for pair in pairs]
    header(
        "Accuracy, %. † is trained with labels.",
        ["Method", *NOISES, "Mean", "AUC", "ms to predict 120 s"],
    )
    _, axes = plt.subplots(1, 2, figsize=(10, 4.4), layout="constrained", sharey=True)
    for name, fit in methods.items():
        runs = []
        for (X, y), (test, truth) in data:
            for seed in range(3):
                drawn = np.random.default_rng(seed).choice(len(y), 1000, replace=False)
                scorer, start = fit(X[drawn], y[drawn]), time.perf_counter()
                scores = scorer(test)
                spent = 1000 * (time.perf_counter() - start)
                runs.append(
                    [100 * np.mean((scores > 0) == truth), roc_auc_score(truth, scores), spent]
                )
            if truth is data[NOISES.index("street")][1][1]:
                axes[int("our" in name)].plot(
                    *roc_curve(truth, scores)[:2], label=name, linewidth=1
                )
        means, each = np.mean(runs, axis=0), np.array(runs)[:, 0].reshape(-1, 3).mean(axis=1)
        row(name, *each.round(1), f"{means[0]:.1f}", f"{means[1]:.3f}", f"{means[2]:.0f}")
    for ax, title in zip(axes, ["The paper's features", "Our views"], strict=True):
        ax.set(title=title, xlabel="Noise called speech", xlim=(0, 0.6), ylim=(0.4, 1))
        ax.legend(loc="lower right")
    axes[0].set_ylabel("Speech found")
    Path("build").mkdir(exist_ok=True)
    plt.savefig("build/speech-roc.png", dpi=90)


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    run_parts(accuracy, cost, paper)
