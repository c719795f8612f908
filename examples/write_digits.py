"""Write scikit-learn's handwritten digits as a CSV file: python write_digits.py OUT.csv"""

import csv
import sys
from pathlib import Path

from sklearn.datasets import load_digits

digits = load_digits()
with Path(sys.argv[1]).open("w", newline="") as stream:
    writer = csv.writer(stream)
    writer.writerow([*digits.feature_names, "digit"])
    for pixels, digit in zip(digits.data.astype(int), digits.target, strict=True):
        writer.writerow([*pixels, digit])
