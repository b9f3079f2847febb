"""An audit as SARIF 2.1.0."""

import json
import re
from collections.abc import Sequence
from importlib.metadata import version
from pathlib import Path
from urllib.parse import quote

from inview.ingest.loading.scan import Problem
from inview.models.rules.registry import RULES
from inview.viewer.report.audited import AuditedFinding, AuditedTrace, LogLocation
from inview.viewer.report.json_output import Json
from inview.viewer.wording.phrases import visible

_SCHEMA = "https://docs.oasis-open.org/sarif/sarif/v2.1.0/errata01/os/schemas/sarif-schema-2.1.0.json"


def sarif_file(audits: Sequence[AuditedTrace], errors: Sequence[Problem], with_baseline: bool) -> bytes:
    rules = [
        {
            "id": name,
            "shortDescription": {"text": rule.meaning},
            "fullDescription": {"text": f"{rule.meaning} {rule.advice}"},
            "help": {"text": rule.advice},
            "defaultConfiguration": {"level": rule.severity},
        }
        for name, rule in RULES.items()
    ]
    notifications = [{"level": "error", "message": _message(f"{error.path}: {error.message}")} for error in errors]
    run = {
        "tool": {"driver": {"name": "inview", "version": version("inview"), "rules": rules}},
        "invocations": [{"executionSuccessful": not errors, "toolExecutionNotifications": notifications}],
        "results": [_result(audit, audited, with_baseline) for audit in audits for audited in audit.findings],
    }
    return json.dumps({"$schema": _SCHEMA, "version": "2.1.0", "runs": [run]}, indent=2).encode() + b"\n"


def _result(audit: AuditedTrace, audited: AuditedFinding, with_baseline: bool) -> Json:
    ruling = audited.ruling
    finding = ruling.finding
    suppression = {"kind": "external", "status": "accepted", "justification": audited.why_suppressed}
    result: Json = {
        "ruleId": finding.rule,
        "ruleIndex": list(RULES).index(finding.rule),
        "level": finding.severity,
        "message": _message(audited.in_full),
        "locations": [_location(audited.places[0])],
        "relatedLocations": [{"id": n} | _location(place) for n, place in enumerate(audited.places[1:], 1)],
        "partialFingerprints": {"inviewFinding/v1": f"{ruling.fingerprint}:{ruling.occurrence}"},
        "suppressions": [suppression] if ruling.suppressed else [],
    }
    if with_baseline:
        result["baselineState"] = "unchanged" if ruling.in_baseline else "new"
    result["properties"] = {"trace": audit.trace_id, "finding": finding.id, "step": finding.step}
    return result


def _message(text: str) -> Json:
    """Escaped text. Even in plain text, SARIF reads braces as placeholders and square brackets as links."""
    return {"text": re.sub(r"[\\\[\]]", r"\\\g<0>", visible(text)).replace("{", "{{").replace("}", "}}")}


def _location(place: LogLocation) -> Json:
    """A place in a log. A path below the working folder is made relative, so that a code host finds the file."""
    path = place.path.resolve()
    here = Path.cwd().resolve()
    if path.is_relative_to(here):
        uri = quote(path.relative_to(here).as_posix(), errors="surrogateescape")
    else:
        uri = path.as_uri()
    location: Json = {"artifactLocation": {"uri": uri}}
    if place.line:
        location["region"] = {"startLine": place.line}
    return {"physicalLocation": location}
