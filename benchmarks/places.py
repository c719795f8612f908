"""The points that are divided into territories, with their published groups and capacities."""

import numpy as np
import pandas as pd
from common import data_path
from sklearn.datasets import make_blobs

# Groups and capacity
CAPACITATED = {
    "sjc1": (10, 720),
    "sjc3a": (25, 740),
    "sjc4b": (40, 840),
    "u724_030": (30, 1479),
    "pr2392_150": (150, 1016),
    "p3038_600": (600, 321),
    "doni7": (30, 450),
}


def instance(name: str) -> tuple[np.ndarray, np.ndarray]:
    frame = pd.read_csv(data_path(f"places/{name}.csv.gz"))
    return frame[["x", "y"]].to_numpy(float), frame["demand"].to_numpy(float)


def airports() -> np.ndarray:
    return pd.read_csv(data_path("places/us_airports.csv.gz"))[["longitude", "latitude"]].to_numpy()


def towns() -> np.ndarray:
    sizes = [500, 250, 120, 60, 70, 50, 50, 50, 50]
    return make_blobs(sizes, center_box=(0, 30), cluster_std=1.5, random_state=3)[0]


def sum_of_squares(X: np.ndarray, labels: np.ndarray) -> float:
    means = pd.DataFrame(X).groupby(labels).transform("mean").to_numpy()
    return float(np.square(X - means).sum())
