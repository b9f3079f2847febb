"""An audit as JUnit XML: a suite for each trace, and a case for each finding."""

from collections.abc import Sequence
from xml.etree.ElementTree import Element, SubElement, indent, tostring

from inview.ingest.loading.scan import Problem
from inview.models.facts.taxonomy import Severity
from inview.viewer.report.audited import AuditedFinding, AuditedTrace
from inview.viewer.wording.phrases import visible

_COUNTS = {"tests": "testcase", "failures": "failure", "errors": "error", "skipped": "skipped"}


def junit_file(audits: Sequence[AuditedTrace], errors: Sequence[Problem], fail_on: Severity) -> bytes:
    root = Element("testsuites", name="inview audit")
    for audit in audits:
        suite = SubElement(root, "testsuite", name=audit.title)
        SubElement(SubElement(suite, "properties"), "property", name="trace", value=audit.trace_id)
        # Servers follow a case from build to build by its names, so those hold no id.
        group = f"inview.{audit.task or audit.title}"
        for audited in audit.findings:
            _case(suite, group, audited, fail_on)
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


def _case(suite: Element, group: str, audited: AuditedFinding, fail_on: Severity) -> None:
    ruling = audited.ruling
    name = ruling.finding.rule
    if audited.subject:
        name += f" {audited.subject}"
    if ruling.occurrence > 1:
        name += f" ({ruling.occurrence})"
    place = audited.places[0]
    file = visible(place.path.as_posix())
    case = SubElement(suite, "testcase", classname=group, name=name, file=file)
    details = f"{audited.in_full}\n{file}"
    if place.line:
        details += f":{place.line}"
    if ruling.fails(fail_on):
        SubElement(case, "failure", type=ruling.finding.severity, message=audited.message).text = details
    elif audited.why_suppressed:
        SubElement(case, "skipped", message=audited.why_suppressed)
    else:
        SubElement(case, "system-out").text = f"{ruling.finding.severity}: {details}"
