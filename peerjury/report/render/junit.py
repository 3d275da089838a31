"""A result as JUnit XML, which CI systems show as one test."""

import re
from collections.abc import Iterable
from typing import Literal
from xml.etree.ElementTree import Element, SubElement, indent, tostring

from peerjury.report.model import Part
from peerjury.report.render.plain import harmless
from peerjury.report.render.terminal import as_text

# With the controls that `harmless` spells out, all that XML 1.0 has no way to hold.
_NOT_XML = re.compile("[\ud800-\udfff\ufffe\uffff]")


def as_junit(
    name: str, problem: Literal["failure", "error"] | None, message: str, parts: Iterable[Part]
) -> str:
    counts = {f"{kind}s": str(int(problem == kind)) for kind in ("failure", "error")}
    root = Element("testsuites", counts, tests="1")
    suite = SubElement(root, "testsuite", counts, name="peerjury", tests="1", skipped="0")
    case = SubElement(suite, "testcase", classname="peerjury", name=harmless(name))
    if problem:
        detail = SubElement(case, problem, message=harmless(message))
    else:
        detail = SubElement(case, "system-out")
    detail.text = as_text(parts)
    indent(root)
    written = _NOT_XML.sub("\ufffd", tostring(root, "unicode"))
    return f'<?xml version="1.0" encoding="utf-8"?>\n{written}\n'
