"""An audit as JUnit XML: a suite for each trace, and a case for each finding.

Servers follow a case from build to build by its class and name, so those hold no id. GitLab keeps only the first of
the cases that share both, and shows an element's text but not its `message`. Jenkins reads a dot in a class as the
end of a package.
"""

from collections import Counter
from collections.abc import Sequence
from xml.etree.ElementTree import Element, SubElement, indent, tostring

from inview.ingest.loading.scan import Problem
from inview.models.facts.taxonomy import Severity
from inview.viewer.report.audited import AuditedFinding, AuditedTrace
from inview.viewer.wording.phrases import visible

_COUNTS = {"tests": "testcase", "failures": "failure", "errors": "error", "skipped": "skipped"}
_IN_PART = "The log could not be judged whole."


def junit_file(audits: Sequence[AuditedTrace], errors: Sequence[Problem], fail_on: Severity) -> bytes:
    root = Element("testsuites", name="inview audit")
    suite_names = Counter[str]()
    class_names = Counter[str]()
    for audit in audits:
        suite = SubElement(root, "testsuite", name=_distinct(audit.title, suite_names))
        properties = SubElement(suite, "properties")
        facts = {"trace": audit.trace_id, "calls": audit.coverage.calls, "judged_calls": audit.coverage.judged_calls}
        for name, value in facts.items():
            SubElement(properties, "property", name=name, value=str(value))
        group = "inview." + _distinct((audit.task or audit.title).replace(".", "_"), class_names)
        case_names = Counter[str]()
        for audited in audit.findings:
            name = f"{audited.ruling.finding.rule} {audited.subject or ''}".rstrip()
            case = SubElement(suite, "testcase", classname=group, name=_distinct(name, case_names))
            _describe(case, audited, fail_on)
        if not audit.findings:
            case = SubElement(suite, "testcase", classname=group, name="no findings")
            if audit.coverage.gaps:
                SubElement(case, "skipped", message=_IN_PART).text = _IN_PART
    for problem in errors:
        path = _distinct(visible(problem.path), suite_names)
        case = SubElement(SubElement(root, "testsuite", name=path), "testcase", classname="inview", name=f"read {path}")
        message = visible(problem.message)
        SubElement(case, "error", message=message).text = message
    for element in (root, *root):
        element.attrib |= {name: str(len(element.findall(f".//{tag}"))) for name, tag in _COUNTS.items()}
    indent(root)
    return bytes(tostring(root, "utf-8", xml_declaration=True)) + b"\n"


def _distinct(name: str, taken: Counter[str]) -> str:
    """The name, with a number after it if it has been used."""
    unique = name
    while taken[unique]:
        taken[name] += 1
        unique = f"{name} ({taken[name]})"
    taken[unique] += 1
    return unique


def _describe(case: Element, audited: AuditedFinding, fail_on: Severity) -> None:
    ruling = audited.ruling
    place = audited.places[0]
    file = visible(place.path.as_posix())
    case.set("file", file)
    # In a case's output, servers take this mark for an order to publish the file that it names.
    details = f"{audited.in_full}\n{file}".replace("[[ATTACHMENT|", "[[ATTACHMENT |")
    if place.line:
        details += f":{place.line}"
    if ruling.fails(fail_on):
        SubElement(case, "failure", type=ruling.finding.severity, message=audited.message).text = details
    elif audited.why_suppressed:
        SubElement(case, "skipped", message=audited.why_suppressed).text = audited.why_suppressed
    else:
        SubElement(case, "system-out").text = f"{ruling.finding.severity}: {details}"
