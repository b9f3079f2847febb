"""The file of known findings, which is meant to be committed and reviewed."""

import json
from collections.abc import Sequence
from pathlib import Path
from typing import Literal

from pydantic import BaseModel, NonNegativeInt, ValidationError

from inview.models.facts.errors import InviewError, first_problem
from inview.models.results.gate import most_in_one_trace
from inview.viewer.report.audited import Audited


class _Known(BaseModel):
    """Only the fingerprint and the count are compared. The rest is for whoever reads the file."""

    rule: str = ""
    subject: str | None = None
    task: str | None = None
    count: NonNegativeInt = 1
    fingerprint: str


class _Baseline(BaseModel):
    inview_baseline: Literal[1]
    findings: list[_Known]


def read_baseline(path: Path) -> dict[str, int]:
    try:
        saved = path.read_bytes()
        baseline = _Baseline.model_validate_json(saved.decode(json.detect_encoding(saved), errors="replace"))
    except OSError as error:
        raise InviewError(f"{path}: {error.strerror}; --write-baseline makes one") from None
    except ValidationError as error:
        raise InviewError(f"{path}: not a baseline: {first_problem(error)}") from None
    return {known.fingerprint: known.count for known in baseline.findings}


def baseline_file(audits: Sequence[Audited]) -> bytes:
    """Sorted, and free of ids and steps, so that it changes only when the findings do."""
    counts = most_in_one_trace(told.ruling for audit in audits for told in audit.findings)
    known = {
        (mark := told.ruling.fingerprint): _Known(
            rule=told.ruling.finding.rule, subject=told.subject, task=audit.task, count=counts[mark], fingerprint=mark
        )
        for audit in audits
        for told in audit.findings
    }
    findings = sorted(known.values(), key=lambda k: (k.task or "", k.rule, k.subject or "", k.fingerprint))
    return _Baseline(inview_baseline=1, findings=findings).model_dump_json(indent=2, exclude_none=True).encode() + b"\n"
