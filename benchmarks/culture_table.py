"""A published table of culture scores, from a file with the dictionaries and postings.

The file holds them as R vectors, `culture_dict` and `postings`, and the table as lines of eight numbers.
"""

import argparse
import re
from pathlib import Path

import numpy as np

import textimate as tx

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("file", type=Path, help="a file with the dictionaries and postings")
source = parser.parse_args().file.read_text("utf-8")
lists = re.search(r"culture_dict <- list\((.*?)\n\)", source, re.S)[1]
entries = {
    name: re.findall(r'"(.*?)"', words.replace("_", " "))
    for name, words in re.findall(r"(\w+) = c\((.*?)\)", lists, re.S)
}
postings = dict(
    re.findall(r'`(.*?)` = "(.*?)"', re.search(r"postings <- c\((.*?)\n\)", source, re.S)[1], re.S)
)
published = np.array(
    [re.search(rf"^{name}((?: [-\d.]+){{8}})$", source, re.M)[1].split() for name in postings], float
)

# As published: a phrase is one token, numbers are none, and a plural counts as its singular.
terms = [term for words in entries.values() for term in words]
known = {word for term in terms for word in term.split()}
tokenizer = tx.Tokenizer(
    numbers=False,
    phrases=[term + ending for term in terms if " " in term for ending in ("", "s")],
    lemmas=lambda word: (
        word[:-1] if word.endswith("s") and word not in known and word[:-1] in known else word
    ),
)
scores = tx.Composite(tx.Dictionary(entries, score="tfidf", tokenizer=tokenizer)).fit_transform(
    [" ".join(text.split()) for text in postings.values()]
)
print(scores)
print(f"{(scores.to_numpy().round(2) == published).sum()} of {published.size} cells agree to two decimals.")
