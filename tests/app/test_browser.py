import csv
import io
import re

import openpyxl
import polars as pl
import pytest
from playwright.sync_api import expect

import textimate as tx
from textimate.core.sections import format_cell

SCRIPT = "<script>alert(1)</script><img src=x onerror=alert(2)> was awful"
QUESTION = "How was <b>your</b> visit?"


def qualtrics_export():
    names = ["StartDate", "Status", "ResponseId", "condition", "Q1"]
    rows = [names, ["Start Date", "Response Type", "Response ID", "condition", QUESTION]]
    rows.append([f'{{"ImportId":"{name}"}}' for name in names])
    for id, date, arm, answer in tx.example().gather_every(10)["id", "date", "arm", "answer"].rows():
        rows.append([f"{date} 09:30:00", "IP Address", f"R_{id}", arm, SCRIPT if id == 1 else answer])
    csv.writer(stream := io.StringIO()).writerows(rows)
    return stream.getvalue().encode()


def drop(page, name, content):
    page.get_by_role("link", name="Files", exact=True).click()
    files = {"name": name, "mimeType": "text/csv", "buffer": content}
    page.get_by_label("Drop a file here").set_input_files(files)
    expect(page.get_by_role("heading", name=name)).to_be_visible()


def click(page, name, role="button"):
    page.get_by_role(role, name=name).first.click()


def report_of(page):
    """The finished run's report. A run that failed shows its reason instead."""
    page.locator("iframe, .grave").wait_for()
    assert page.locator(".grave").all_inner_texts() == []
    return page.frame_locator("iframe")


def downloaded(page, label):
    with page.expect_download() as download:
        click(page, label)
    return io.BytesIO(download.value.path().read_bytes())


def assert_usable(page):
    """Every control has a name, and a narrow window needs no sideways scrolling."""
    unnamed = "all => all.filter(one => !one.labels.length && !one.ariaLabel).map(one => one.outerHTML)"
    assert page.locator("input, select, textarea").evaluate_all(unnamed) == []
    page.set_viewport_size({"width": 360, "height": 800})
    assert page.evaluate("document.documentElement.scrollWidth") == 360
    page.set_viewport_size({"width": 1200, "height": 900})


def test_a_typed_sentence_shows_the_librarys_scores(app, visit):
    page, text = visit(app.address), "I hate this <script>alert(1)</script>"
    page.get_by_label("Your sentence").clear()
    expect(page.get_by_text("Type something")).to_be_visible()
    page.keyboard.type(text)
    scores = tx.Emotions(vad=True, emojis=1).transform([text]).row(0, named=True)
    expect(page.get_by_role("img", name=f"anger {scores['anger']:.2f}")).to_be_visible()
    expect(page.get_by_label("valence")).to_have_text(f"{scores['valence']:.2f}")
    expect(page.get_by_label("sentiment")).to_have_text("−0.57")  # VADER's own package gives -0.5719.
    expect(page.get_by_role("listitem").first).to_contain_text(scores["emoji_1"])
    assert_usable(page)


def test_a_qualtrics_export_runs_to_its_report_and_scores(app, visit):
    page = visit(app.address)
    drop(page, "<i>export.csv", qualtrics_export())
    expect(page.get_by_text("120 rows, 5 columns")).to_be_visible()
    expect(page.get_by_role("cell", name=SCRIPT)).to_be_visible()
    expect(page.get_by_text(QUESTION)).to_be_visible()
    assert_usable(page)
    click(page, "Analysis", "link")
    for label, guess in {"Texts": "Q1", "Compare by": "condition", "Dates": "StartDate"}.items():
        expect(page.get_by_label(label, exact=True)).to_have_value(guess)
    assert_usable(page)

    click(page, "Run")
    expect(page.get_by_label("Progress")).to_be_visible()
    click(page, "Cancel")
    expect(page.get_by_text("This run was cancelled")).to_be_visible()
    click(page, "Change and run again", "link")
    page.get_by_text("More settings").click()
    page.get_by_label("Number of topics").fill("0")
    page.keyboard.press("Enter")
    expect(report_of(page).get_by_role("heading", level=1)).to_have_text(f"Q1: {QUESTION}")
    assert page.locator("iframe").get_attribute("sandbox") == ""
    assert_usable(page)

    scores = pl.read_csv(downloaded(page, "Download CSV"))
    assert (scores.height, scores["Q1"][0]) == (120, SCRIPT)
    head, first, *others = openpyxl.load_workbook(downloaded(page, "Download xlsx")).active.values
    assert (list(head), len(others)) == (scores.columns, 119)
    assert first[head.index("sentiment")] == pytest.approx(scores["sentiment"][0])
    click(page, "Copy the command")
    expect(page.get_by_role("button", name="Copied")).to_be_visible()
    assert re.match(r"textimate analyze \S+ --text=Q1 ", page.evaluate("navigator.clipboard.readText()"))


def test_a_broken_file_is_explained_and_an_ambiguous_one_can_be_settled(app, visit):
    page = visit(app.address)
    drop(page, "broken.csv", b'id,text\n1,fine\n2,"never closed\n3,more\n')
    expect(page.get_by_text("Line 3 of broken.csv")).to_be_visible()
    click(page, "Remove")
    expect(page.get_by_role("heading", name="Files")).to_be_visible()
    expect(page.get_by_text("broken.csv")).to_have_count(0)

    drop(page, "days.csv", b"day,text\n01/02/2024,so good\n03/04/2024,so bad\n")
    expect(page.get_by_text('under "How the file is read"')).to_be_visible()
    page.get_by_text("How the file is read", exact=True).click()
    page.get_by_label("Dates").select_option("Day first")
    click(page, "Read again")
    expect(page.get_by_role("cell", name="2024-02-01")).to_be_visible()


@pytest.mark.filterwarnings("ignore:Fewer than 10 coded")
def test_two_coders_code_through_a_kill_and_reach_the_corrected_estimate(app, visit):
    survey = tx.example().drop_nulls("answer").unique("answer", maintain_order=True).head(60)
    survey = survey.select("arm", "complaint", answer=pl.col("answer") + f" {SCRIPT}")
    truth = dict(survey["answer", "complaint"].rows())
    owner = visit(app.address)
    drop(owner, "cafe.csv", survey.drop("complaint").write_csv().encode())
    click(owner, "Code texts", "link")
    typed = {
        "Name": "complaint",
        "Definition": SCRIPT,
        "Texts to draw": "24",
        "Coders": "Ann, Bo",
        "Shared": "50",
    }
    for label, value in typed.items():
        owner.get_by_label(label).fill(value)
    assert_usable(owner)
    click(owner, "Draw the sample")
    links = [
        owner.get_by_role("link", name=f"Code as {name}").get_attribute("href") for name in ("Ann", "Bo")
    ]
    ann, bo = (visit(app.origin + link) for link in links)

    def code(page, done, flip=False):
        expect(page.get_by_text(f"{done} of 18 coded")).to_be_visible()
        text = page.locator("blockquote").text_content()
        page.keyboard.press("y" if truth[text] != flip else "n")
        return text

    first = code(ann, 0, flip=True)
    expect(ann.get_by_text("1 of 18 coded")).to_be_visible()
    ann.keyboard.press("u")
    assert code(ann, 0) == first
    code(bo, 0, flip=True)
    for done in range(1, 9):
        code(ann, done)
        code(bo, done, flip=True)
    for page in (ann, bo):
        expect(page.get_by_text("9 of 18 coded")).to_be_visible()
    assert "treated" not in ann.content()
    assert_usable(ann)

    app.process.kill()
    app.process.wait()
    unsaved = code(ann, 9)
    expect(ann.get_by_role("alert")).to_contain_text("did not go through")
    app.killed_and_restarted()
    bo.reload()
    assert ann.locator("blockquote").text_content() == unsaved
    for done in range(9, 18):
        code(ann, done)
        code(bo, done)
    for page in (ann, bo):
        expect(page.get_by_text("All done")).to_be_visible()

    owner.goto(f"{app.address}#{owner.url.split('#')[1]}")
    expect(owner.get_by_text("Krippendorff's alpha")).to_be_visible()
    rows = owner.get_by_label("Disagreements").locator("tbody tr").all()
    assert len(rows) >= 3  # Bo got nine wrong, and only six of his texts are his alone.
    for row in rows:
        row.get_by_role("combobox").select_option(
            "yes" if truth[row.locator(".long").text_content()] else "no"
        )
        expect(row.get_by_role("status")).to_have_text("Settled")
    assert_usable(owner)
    coded = pl.read_csv(downloaded(owner, "Download CSV"))
    anns = coded.drop_nulls("complaint_coder_Ann")
    assert (coded["complaint"].count(), anns.height) == (24, 18)
    assert anns["complaint"].to_list() == [truth[text] for text in anns["answer"]]

    click(owner, "Validation", "link")
    owner.get_by_label("A high score means").select_option("no")
    click(owner, "Run")
    expect(report_of(owner).get_by_role("heading", level=1)).to_have_text("Validation")
    click(owner, "The coding", "link")
    click(owner, "Corrected estimate", "link")
    click(owner, "Run")
    fit = tx.regress("complaint ~ arm", coded, predicted={"complaint": tx.Sentiment()}, text="answer")
    expect(report_of(owner).locator("main")).to_contain_text(
        f"is {format_cell(fit.table['estimate'][1])} (95%"
    )


def test_labels_scales_notes_and_skips_need_only_the_keyboard(app, visit):
    codes = {"tone": "calm, angry", "warmth": "1..5", "heat": "0..100"}
    design = {"file": app.api("POST", "example")["id"], "text": "answer", "wave": {"n": 2, "coders": ["Cy"]}}
    codebook = [{"name": name, "labels": labels} for name, labels in codes.items()]
    coding = app.api("POST", "codings", design | {"codebook": codebook})
    page = visit(f"{app.origin}/code?token={coding['coders'][0]['token']}")
    keys = ("\t\t\t\tsure 1\n2", "4", "72.5\n", "s", "s", "s")
    for name, typed in zip([*codes, *codes], keys, strict=True):
        expect(page.get_by_role("heading", name=name)).to_be_visible()
        for key in typed:
            page.keyboard.press({"\t": "Tab", "\n": "Enter"}.get(key, key))
    expect(page.get_by_text("All done")).to_be_visible()
    coded = pl.read_csv(
        app.ask("GET", f"/api/codings/{coding['id']}/table", ending="csv").content, infer_schema_length=None
    )
    assert coded.drop_nulls("tone")["tone", "warmth_coder_Cy", "heat"].rows() == [("angry", 4, 72.5)]
    assert app.api("GET", f"codings/{coding['id']}/agreement")["remarks"][0][1:] == ["Cy", "sure 1"]


def test_a_dragged_file_and_an_added_dictionary_reach_the_form(app, visit):
    page = visit(f"{app.address}#/files")
    dragged = page.evaluate_handle(
        r"""() => {
            const dragged = new DataTransfer();
            dragged.items.add(new File(["day,said\n2024-01-01,so slow today\n"], "dragged.csv"));
            return dragged;
        }"""
    )
    page.get_by_text("Drop a file here").dispatch_event("drop", {"dataTransfer": dragged})
    click(page, "Tracking", "link")
    page.get_by_text("More settings").click()
    words = {"name": "pace.csv", "mimeType": "text/csv", "buffer": b"category,word\npace,slow\n"}
    page.get_by_label("Add a measure").set_input_files(words)
    expect(page.get_by_label("Measure", exact=True).locator("option:checked")).to_have_text("pace.csv")
    expect(page.get_by_label("Dates")).to_have_value("day")


def test_a_digit_never_stands_for_another_number(app, visit):
    codes = {"angry": "0,1", "lean": "-1,0,1"}
    design = {"file": app.api("POST", "example")["id"], "text": "answer", "wave": {"n": 1, "coders": ["Cy"]}}
    codebook = [{"name": name, "labels": labels} for name, labels in codes.items()]
    coding = app.api("POST", "codings", design | {"codebook": codebook})
    page = visit(f"{app.origin}/code?token={coding['coders'][0]['token']}")
    for name, keys in (("angry", "1"), ("lean", "1c")):
        expect(page.get_by_role("heading", name=name)).to_be_visible()
        page.keyboard.type(keys)
        expect(page.get_by_text(f"Saved {name}: 1")).to_be_visible()
