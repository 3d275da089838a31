"""An image on the labelling page, in Chromium."""

import pytest

from peerjury.app.labelling.session import labelling
from peerjury.app.labelling.sheet import write_sheet
from peerjury.events.attachments.staging import stage_inline
from peerjury.events.errors import BadInput
from peerjury.events.schema import AnswerGiven, QuestionAsked
from peerjury.events.store import open_store
from tests.server.test_labelling import PANEL, expect, label
from tests.support import write_log
from tests.support.attachments import data_url, picture
from tests.support.runs import ballot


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
