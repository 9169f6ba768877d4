"""Set the few weights of the untrained aspect rule, on the training split of semeval2014_restaurants.

Paste what it prints into measures/aspects/opinion.py. Sentences of mixed polarity count five times.
"""

import argparse
from pathlib import Path

import numpy as np
import polars as pl
from sklearn.linear_model import LogisticRegression

import textimate as tx
from textimate.measures.aspects.opinion import POLARITIES

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("data", type=Path, help="the folder of public data sets")
sentences = pl.read_parquet(parser.parse_args().data / "semeval2014_restaurants.parquet").filter(
    split="train"
)
pairs = sentences.explode("terms").unnest("terms").filter(pl.col("polarity").is_in(POLARITIES))
pairs = pairs.with_columns(weight=1 + 4 * (pl.col("polarity").n_unique().over("id") > 1))
rows, evidence = tx.Aspects().evidence(pairs["text"], pairs["term"])
signs = np.column_stack([*evidence.signs.values()])
model = LogisticRegression(C=3, fit_intercept=False, max_iter=500)
negative, neutral, positive = model.fit(signs, pairs["polarity"][rows], pairs["weight"][rows]).coef_
for name, valence, flat in zip(
    evidence.signs, (positive - negative) / 2, neutral - (positive + negative) / 2, strict=True
):
    print(f'    "{name}": ({round(valence, 1) + 0}, {round(flat, 1) + 0}),')
