"""Write the made-up files that the manual's commands read, into the current folder."""

from pathlib import Path

import numpy as np
import pyarrow as pa
import soundfile
from pyarrow import csv, parquet

rng = np.random.default_rng(0)


def table(n_rows: int, numbers: list[str], label: str, kinds: list[str]) -> pa.Table:
    kind = rng.integers(len(kinds), size=n_rows)
    values = (
        50
        + 10 * rng.normal(size=(n_rows, len(numbers)))
        + 45 * np.eye(len(kinds), len(numbers))[kind]
    )
    return pa.table([*values.round(1).T, np.array(kinds)[kind]], [*numbers, label])


customers = table(600, ["orders", "basket", "returns"], "kind", list("abcd"))
csv.write_csv(customers.drop_columns("kind"), "customers.csv")
for name in ("patients", "held-out", "new-patients"):
    csv.write_csv(table(300, ["pulse", "weight"], "outcome", ["ill", "well"]), f"{name}.csv")

Path("events").mkdir(exist_ok=True)
for number in range(3):
    parquet.write_table(table(2000, ["x", "y"], "kind", list("abc")), f"events/{number}.parquet")

shops = {"latitude": rng.normal(52, 1, 300), "longitude": rng.normal(9, 2, 300)}
csv.write_csv(pa.table(shops | {"demand": rng.integers(1, 20, 300)}), "shops.csv")
depots = {"name": ["West", "East"], "latitude": [52, 52], "longitude": [7, 11]}
csv.write_csv(pa.table(depots | {"capacity": [1200, 2200]}), "depots.csv")

words = np.array(["card lost stolen blocked", "loan rate term repay", "app login crash reset"])
topic = rng.integers(3, size=200)
messages = [" ".join(rng.choice([*own.split(), "my", "please", "help"], 6)) for own in words[topic]]
csv.write_csv(pa.table({"message": messages}), "tickets.csv")
np.save("tickets.npy", np.eye(3, 16)[topic] + 0.1 * rng.normal(size=(200, 16)))

days = np.datetime64("2024-01-01") + np.arange(214)
sales = (100 - 40 * ~np.is_busday(days) + 5 * rng.normal(size=len(days))).round()
csv.write_csv(pa.table({"day": days, "sales": [*sales[:-14], *[None] * 14]}), "sales.csv")

time = np.arange(20 * 16_000) / 16_000
voice = sum(np.sin(2 * np.pi * 130 * n * time) / n for n in range(1, 12))
syllables = np.sin(4 * np.pi * time) ** 2 * (time % 5 > 3)
soundfile.write(
    "interview.wav", 0.3 * voice * syllables + 0.03 * rng.normal(size=len(time)), 16_000
)
