"""An audit as SARIF 2.1.0.

GitHub's code scanning opens an alert for every result, suppressed or not. It needs a line for each, and follows it from
build to build by its rule, its file and `primaryLocationLineHash`.
"""

import json
import re
from collections import Counter
from collections.abc import Iterator, Sequence
from importlib.metadata import version
from pathlib import Path
from urllib.parse import quote

from inview.ingest.loading.scan import Problem
from inview.models.rules.registry import RULES
from inview.viewer.report.audited import AuditedFinding, AuditedTrace, LogLocation
from inview.viewer.report.json_output import Json
from inview.viewer.wording.phrases import visible

_SCHEMA = "https://docs.oasis-open.org/sarif/sarif/v2.1.0/errata01/os/schemas/sarif-schema-2.1.0.json"


def sarif_file(
    audits: Sequence[AuditedTrace], errors: Sequence[Problem], *, with_baseline: bool, with_suppressed: bool
) -> bytes:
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
        "results": list(_results(audits, with_baseline, with_suppressed)),
        "properties": {
            "calls": sum(audit.coverage.calls for audit in audits),
            "judgedCalls": sum(audit.coverage.judged_calls for audit in audits),
        },
    }
    return json.dumps({"$schema": _SCHEMA, "version": "2.1.0", "runs": [run]}, indent=2).encode() + b"\n"


def _results(audits: Sequence[AuditedTrace], with_baseline: bool, with_suppressed: bool) -> Iterator[Json]:
    # One file can hold several runs of a task, and their results must not merge into one alert.
    seen = Counter[tuple[Path, str]]()
    for audit in audits:
        for audited in audit.findings:
            key = audited.places[0].path, audited.ruling.fingerprint
            seen[key] += 1
            if with_suppressed or not audited.ruling.suppressed:
                yield _result(audit, audited, seen[key], with_baseline)


def _result(audit: AuditedTrace, audited: AuditedFinding, number_in_file: int, with_baseline: bool) -> Json:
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
        "partialFingerprints": {
            "inviewFinding/v1": f"{ruling.fingerprint}:{ruling.occurrence}",
            "primaryLocationLineHash": f"{ruling.fingerprint}:{number_in_file}",
        },
        "suppressions": [suppression] if ruling.suppressed else [],
    }
    if ruling.worse:
        result["baselineState"] = "updated"
    elif with_baseline:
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
    return {"physicalLocation": {"artifactLocation": {"uri": uri}, "region": {"startLine": place.line or 1}}}
