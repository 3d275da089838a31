"""Real image and PDF files, and a provider that tells which of them a request held."""

import base64
import io
import json
import re

from PIL import Image
from pypdf import PdfWriter

from tests.support.mock import chat


def picture(colour="red", form="PNG", size=(40, 30)):
    file = io.BytesIO()
    Image.new("RGB", size, colour).save(file, form)
    return file.getvalue()


def pdf(pages=2):
    file, writer = io.BytesIO(), PdfWriter()
    for _ in range(pages):
        writer.add_blank_page(100, 100)
    writer.write(file)
    return file.getvalue()


def data_url(data, media_type="image/png"):
    return f"data:{media_type};base64,{base64.b64encode(data).decode()}"


def image_part(url):
    return {"type": "image_url", "image_url": {"url": url}}


def files_in(body):
    """Return the bytes of each attachment in a request of any wire format, in order."""
    found = re.findall(r'(?:;base64,|"data": ")([A-Za-z0-9+/=]+)', json.dumps(body))
    return [base64.b64decode(each) for each in found]


def respond(sent):
    """Answer a question, or give each answer on a ballot a score that depends on the judge."""
    labels = dict.fromkeys(re.findall(r"<<<Answer ([A-Z]) ", json.dumps(sent.body)))
    score = 2 if sent.body["model"] == "harsh" else 9
    marks = {label: {"reason": "So.", "score": score} for label in labels or "A"}
    text = json.dumps(marks) if "response_format" in sent.body else "It is a picture."
    tokens = 10 + 100 * len(files_in(sent.body))
    usage = {"prompt_tokens": tokens, "completion_tokens": 5, "total_tokens": tokens + 5}
    return 200, chat(text, model=sent.body["model"], usage=usage)
