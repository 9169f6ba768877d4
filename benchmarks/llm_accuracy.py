"""A whole run on a real server: SmolLM2-135M-Instruct codes the sentiment of airline tweets.

Start the server first: python tests/support/llama_server.py
Half of the tweets keep their human labels, and the other half's are hidden to judge the estimates.
"""

from __future__ import annotations

import polars as pl
from harness import arguments

import textimate as tx
from textimate.studies.few_shot import with_examples

CODEBOOK = {
    "instructions": "What is the sentiment of this tweet to an airline?",
    "fields": {"tone": {"type": "category", "choices": ["positive", "neutral", "negative"]}},
}


def main() -> None:
    parser = arguments(__doc__)
    parser.add_argument("--base-url", required=True)
    parser.add_argument("--model", default="HuggingFaceTB/SmolLM2-135M-Instruct")
    parser.add_argument("--texts", type=int, default=120)
    parser.add_argument("--out", help="a folder for the report")
    given = parser.parse_args()

    tweets = pl.read_parquet(given.data / "airline_tweets.parquet").sample(given.texts, seed=1, shuffle=True)
    data = tweets.select("text", human=pl.when(pl.int_range(pl.len()) < given.texts // 2).then("sentiment"))
    settings = {"generation": tx.Generation(max_tokens=40), "limits": tx.Limits(timeout=900), "cache": False}
    coder = tx.LLMCoder(CODEBOOK, model=given.model, base_url=given.base_url, **settings)
    coder = with_examples(coder, data, text="text", human={"tone": "human"}, shots=6)
    foreseen = coder.dry_run(data["text"]).input_tokens
    result = tx.extract(data, coder, text="text", human={"tone": "human"})

    print(*(result.sections()[0].notes[:1]), f"The dry run foresaw {foreseen:,} input tokens.")
    print(result.coding.statuses, result.validations["human"].sections()[0].finding, sep="\n")
    print(result.validations["human"].table.filter(pl.col("label").is_null(), term="accuracy"))
    print("All human labels:", tweets["sentiment"].value_counts(normalize=True).rows())
    with pl.Config(tbl_rows=20):
        print(result.estimates["human"].comparison)
    if given.out:
        tx.write_report(result, given.out)


if __name__ == "__main__":
    main()
