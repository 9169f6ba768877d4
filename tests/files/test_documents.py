import docx
import matplotlib
import pytest
from matplotlib.figure import Figure

import textimate as tx

PAGE = """<?xml version="1.0" encoding="utf-8"?><html><head><title>10-K</title><style>p {}</style></head>
<body><div style="display: none">hidden</div><h1>Risk</h1><p>Costs &amp; <b>pri</b>ces
rose<br>in the café.</p><script>x()</script>
<table><tr><td>Sales</td><td>12</td></tr></table></body></html>"""


def test_a_folder_of_filings_gives_one_text_each(tmp_path):
    (tmp_path / "a.htm").write_text(PAGE, encoding="utf-8")
    word = docx.Document()
    word.add_paragraph("Risk\tfactors")
    word.add_table(1, 1).cell(0, 0).text = "Sales"
    word.add_paragraph("The end.")
    word.save(tmp_path / "b.docx")
    (tmp_path / "~$b.docx").write_bytes(b"lock")
    figure = Figure()
    figure.text(0.1, 0.5, "Profits fell sharply.")
    with matplotlib.rc_context({"pdf.fonttype": 42}):
        figure.savefig(tmp_path / "c.PDF", format="pdf")
    assert tx.read(tmp_path).rows() == [
        ("a.htm", "Risk\n\nCosts & prices rose\nin the café.\n\nSales 12"),
        ("b.docx", "Risk\tfactors\n\nSales\n\nThe end."),
        ("c.PDF", "Profits fell sharply."),
    ]


def test_a_scan_or_a_damaged_file_keeps_its_row_and_is_named(tmp_path):
    Figure().savefig(tmp_path / "scan.pdf")
    (tmp_path / "broken.docx").write_bytes(b"not a zip")
    with pytest.warns(tx.TextimateWarning, match=r"2 documents \(broken.docx, scan.pdf\)"):
        assert tx.read(tmp_path)["text"].to_list() == [None, None]
