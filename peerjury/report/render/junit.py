"""Results as JUnit XML, which CI systems show as tests."""

import re
from collections.abc import Iterable, Sequence
from typing import Literal, NamedTuple
from xml.etree.ElementTree import Element, SubElement, indent, tostring

from peerjury.report.model import Part
from peerjury.report.render.plain import harmless
from peerjury.report.render.terminal import as_text

# With the controls that `harmless` spells out, all that XML 1.0 has no way to hold.
_NOT_XML = re.compile("[\ud800-\udfff\ufffe\uffff]")


class Case(NamedTuple):
    name: str
    problem: Literal["failure", "error"] | None
    message: str
    parts: Iterable[Part]


def as_junit(cases: Sequence[Case]) -> str:
    problems = [case.problem for case in cases]
    counts = {"failures": str(problems.count("failure")), "errors": str(problems.count("error"))}
    root = Element("testsuites", counts, tests=str(len(cases)))
    suite = SubElement(
        root, "testsuite", counts, name="peerjury", tests=str(len(cases)), skipped="0"
    )
    for name, problem, message, parts in cases:
        case = SubElement(suite, "testcase", classname="peerjury", name=harmless(name))
        if problem:
            detail = SubElement(case, problem, message=harmless(message))
        else:
            detail = SubElement(case, "system-out")
        detail.text = as_text(parts)
    indent(root)
    written = _NOT_XML.sub("\ufffd", tostring(root, "unicode"))
    return f'<?xml version="1.0" encoding="utf-8"?>\n{written}\n'
