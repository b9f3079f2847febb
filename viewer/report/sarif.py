"""An audit as SARIF 2.1.0."""

import json
import re
from collections.abc import Sequence
from importlib.metadata import version
from pathlib import Path
from typing import Any
from urllib.parse import quote

from inview.ingest.loading.scan import Problem
from inview.models.rules.registry import RULES
from inview.viewer.report.audited import Audited, Place, Told
from inview.viewer.wording.phrases import visible

Json = dict[str, Any]
_SCHEMA = "https://docs.oasis-open.org/sarif/sarif/v2.1.0/errata01/os/schemas/sarif-schema-2.1.0.json"


def sarif_file(audits: Sequence[Audited], errors: Sequence[Problem], with_baseline: bool) -> bytes:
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
    notifications = [{"level": "error", "message": _message(f"{p.path}: {p.message}")} for p in errors]
    run = {
        "tool": {"driver": {"name": "inview", "version": version("inview"), "rules": rules}},
        "invocations": [{"executionSuccessful": not errors, "toolExecutionNotifications": notifications}],
        "results": [_result(audit, told, with_baseline) for audit in audits for told in audit.findings],
    }
    return json.dumps({"$schema": _SCHEMA, "version": "2.1.0", "runs": [run]}, indent=2).encode() + b"\n"


def _result(audit: Audited, told: Told, with_baseline: bool) -> Json:
    ruling, finding = told.ruling, told.ruling.finding
    suppression = {"kind": "external", "status": "accepted", "justification": told.why_suppressed}
    return {
        "ruleId": finding.rule,
        "ruleIndex": list(RULES).index(finding.rule),
        "level": finding.severity,
        "message": _message(told.in_full),
        "locations": [_location(told.places[0])],
        "relatedLocations": [{"id": n} | _location(place) for n, place in enumerate(told.places[1:], 1)],
        "partialFingerprints": {"inviewFinding/v1": f"{ruling.fingerprint}:{ruling.occurrence}"},
        "suppressions": [suppression] if ruling.suppressed else [],
        **({"baselineState": "unchanged" if ruling.in_baseline else "new"} if with_baseline else {}),
        "properties": {"trace": audit.trace_id, "finding": finding.id, "step": finding.step},
    }


def _message(text: str) -> Json:
    """Even in plain text, SARIF reads braces as placeholders and square brackets as links."""
    return {"text": re.sub(r"[\\\[\]]", r"\\\g<0>", visible(text)).replace("{", "{{").replace("}", "}}")}


def _location(place: Place) -> Json:
    """Relative to the working folder where it can be, which is how a code host finds the file."""
    path, here = place.path.resolve(), Path.cwd().resolve()
    uri = (
        quote(path.relative_to(here).as_posix(), errors="surrogateescape")
        if path.is_relative_to(here)
        else path.as_uri()
    )
    region = {"region": {"startLine": place.line}} if place.line else {}
    return {"physicalLocation": {"artifactLocation": {"uri": uri}, **region}}
