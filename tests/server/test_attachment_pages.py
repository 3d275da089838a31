"""Images and PDFs on the labelling page, in a report and in a comparison, in Chromium."""

import pytest

from peerjury.app.labelling.session import labelling
from peerjury.app.labelling.sheet import write_sheet
from peerjury.events.attachments.staging import stage_inline
from peerjury.events.errors import BadInput
from peerjury.events.messages.types import Message, Part
from peerjury.events.schema import AnswerGiven, QuestionAsked
from peerjury.events.store import open_store
from peerjury.report.documents import comparison
from tests.report.test_comparison import printed
from tests.server.test_labelling import PANEL, expect, label
from tests.support import write_log
from tests.support.attachments import data_url, pdf, picture
from tests.support.runs import ballot, file_of


def test_a_labeller_sees_the_image_and_a_sheet_is_refused(tmp_path, visit):
    image = stage_inline(data_url(picture()))
    events = [QuestionAsked(question="q", text="Which colour?", attachments=(image,))]
    events += [AnswerGiven(question="q", model=model, text="Red.") for model in PANEL]
    run = write_log(tmp_path / "run", [*events, ballot("q", "judge", PANEL)])
    open_store(run).add_attachment(picture())
    with label(run) as url:
        expect(visit(url).locator(".attachment img")).to_have_js_property("naturalWidth", 40)
    with (
        labelling(run, None, None, None, print) as session,
        pytest.raises(BadInput, match="a sheet cannot show"),
    ):
        write_sheet(session, tmp_path / "sheet.csv", None)


PDF = pdf()


def with_files(folder, score, width):
    """On q0 the question has a PDF, and the answer of `bot` an image of this width."""
    image = picture(size=(width, 30))
    paper, drawn = stage_inline(data_url(PDF, "application/pdf")), stage_inline(data_url(image))
    trace = (Message(role="assistant", parts=(Part(text="Here."), Part(attachment=drawn))),)
    events = [
        QuestionAsked(question="q0", text="Draw it.", attachments=(paper,)),
        AnswerGiven(question="q0", model="bot", text="Here.", messages=trace),
        AnswerGiven(question="q0", model="rival", text="I cannot draw."),
        ballot("q0", "judge", {"bot": score, "rival": 3}),
        QuestionAsked(question="q1", text="Say it."),
        ballot("q1", "judge", {"bot": 5, "rival": 5}),
    ]
    run = write_log(folder, events)
    for data in (PDF, image):
        open_store(run).add_attachment(data)
    return run


def downloaded(page, link):
    with page.expect_download() as download:
        link.click()
    assert download.value.suggested_filename.endswith(".pdf")
    return download.value.path().read_bytes()


def test_a_grid_cell_leads_to_its_answer_and_the_questions_pdf(tmp_path, visit):
    page = visit(file_of(with_files(tmp_path / "run", 9, 40)))
    page.locator("#grid td").get_by_role("link", name="3.0").click()
    answer = page.locator(".answer:visible")
    expect(answer).to_have_count(1)
    expect(answer).to_contain_text("I cannot draw.")
    expect(answer).to_be_in_viewport()
    assert downloaded(page, page.locator(".attachment a:visible")) == PDF


def test_a_fall_shows_the_questions_pdf_once_and_each_answers_image(tmp_path, visit, monkeypatch):
    runs = with_files(tmp_path / "old", 9, 40), with_files(tmp_path / "new", 4, 50)
    printed(*runs, "--out", tmp_path / "c.html")
    page = visit((tmp_path / "c.html").as_uri())
    page.locator('td a[href^="#fall"]').click()
    for at, width in enumerate((40, 50)):
        side = page.locator(".side-by-side > div").nth(at)
        expect(side.locator(".attachment img")).to_have_js_property("naturalWidth", width)
    assert downloaded(page, page.locator(".contrast .attachment a")) == PDF

    monkeypatch.setattr(comparison, "MAX_BYTES_IN_A_FILE", len(PDF))
    assert printed(*runs, "--format", "html").count("left out to keep this page small") == 2
