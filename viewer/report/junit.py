"""An audit as JUnit XML: a suite for each trace, and a case for each finding."""

from collections.abc import Sequence
from xml.etree.ElementTree import Element, SubElement, indent, tostring

from inview.ingest.loading.scan import Problem
from inview.models.facts.taxonomy import Severity
from inview.viewer.report.audited import Audited, Told
from inview.viewer.wording.phrases import visible

_COUNTS = {"tests": "testcase", "failures": "failure", "errors": "error", "skipped": "skipped"}


def junit_file(audits: Sequence[Audited], errors: Sequence[Problem], fail_on: Severity) -> bytes:
    root = Element("testsuites", name="inview audit")
    for audit in audits:
        suite = SubElement(root, "testsuite", name=audit.title)
        SubElement(SubElement(suite, "properties"), "property", name="trace", value=audit.trace_id)
        # Servers follow a case from build to build by its names, so those hold no id.
        group = f"inview.{audit.task or audit.title}"
        for told in audit.findings:
            _case(suite, group, told, fail_on)
        if not audit.findings:
            SubElement(suite, "testcase", classname=group, name="no findings")
    for problem in errors:
        suite = SubElement(root, "testsuite", name=visible(problem.path))
        case = SubElement(suite, "testcase", classname="inview", name=visible(f"read {problem.path}"))
        SubElement(case, "error", message=visible(problem.message))
    for element in (root, *root):
        element.attrib |= {name: str(len(element.findall(f".//{tag}"))) for name, tag in _COUNTS.items()}
    indent(root)
    return bytes(tostring(root, "utf-8", xml_declaration=True)) + b"\n"


def _case(suite: Element, group: str, told: Told, fail_on: Severity) -> None:
    ruling, place = told.ruling, told.places[0]
    name = " ".join(
        filter(None, [ruling.finding.rule, told.subject, f"({ruling.occurrence})" * (ruling.occurrence > 1)])
    )
    file = visible(place.path.as_posix())
    case = SubElement(suite, "testcase", classname=group, name=name, file=file)
    details = f"{told.in_full}\n{file}{f':{place.line}' if place.line else ''}"
    if ruling.fails(fail_on):
        SubElement(case, "failure", type=ruling.finding.severity, message=told.message).text = details
    elif told.why_suppressed:
        SubElement(case, "skipped", message=told.why_suppressed)
    else:
        SubElement(case, "system-out").text = f"{ruling.finding.severity}: {details}"
