import textimate as tx


def test_a_second_report_removes_the_first_ones_tables_and_nothing_else(tmp_path):
    tx.write_report(tx.keyness(["a a b", "b b c"], ["x", "y"]), tmp_path)
    (tmp_path / "tables/mine.csv").write_text("kept")
    tx.write_report(tx.regress("stars ~ arm", tx.example()), tmp_path)
    assert {file.name for file in (tmp_path / "tables").iterdir()} == {"estimates.csv", "mine.csv"}
