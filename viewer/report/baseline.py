"""The file of known findings, which is meant to be committed and reviewed."""

import json
from collections.abc import Sequence
from dataclasses import asdict
from pathlib import Path
from typing import Literal

from pydantic import BaseModel, FiniteFloat, NonNegativeInt, ValidationError

from inview.models.facts.errors import InviewError, first_problem
from inview.models.results.gate import Allowance, baseline_for
from inview.viewer.report.audited import AuditedTrace


class _BaselineEntry(BaseModel):
    """A known finding. Its rule, subject and task are for whoever reads the file. See `Allowance` for the rest."""

    rule: str = ""
    subject: str | None = None
    task: str | None = None
    count: NonNegativeInt = 1
    measure: int | FiniteFloat | None = None
    repeats: NonNegativeInt | None = None
    fingerprint: str


class _Baseline(BaseModel):
    inview_baseline: Literal[1]
    findings: list[_BaselineEntry]


def read_baseline(path: Path) -> dict[str, Allowance]:
    """What is accepted of each fingerprint."""
    try:
        saved = path.read_bytes()
        baseline = _Baseline.model_validate_json(saved.decode(json.detect_encoding(saved), errors="replace"))
    except OSError as error:
        raise InviewError(f"{path}: {error.strerror}; --write-baseline makes one") from None
    except ValidationError as error:
        raise InviewError(f"{path}: not a baseline: {first_problem(error)}") from None
    return {entry.fingerprint: Allowance(entry.count, entry.measure, entry.repeats) for entry in baseline.findings}


def baseline_file(audits: Sequence[AuditedTrace]) -> bytes:
    """The file's content. It is sorted and free of ids and steps, so that it changes only when the findings do."""
    allowances = baseline_for(audited.ruling for audit in audits for audited in audit.findings)
    entries = {}
    for audit in audits:
        for audited in audit.findings:
            fingerprint = audited.ruling.fingerprint
            entries[fingerprint] = _BaselineEntry(
                rule=audited.ruling.finding.rule,
                subject=audited.subject,
                task=audit.task,
                **asdict(allowances[fingerprint]),
                fingerprint=fingerprint,
            )
    findings = sorted(
        entries.values(), key=lambda entry: (entry.task or "", entry.rule, entry.subject or "", entry.fingerprint)
    )
    return _Baseline(inview_baseline=1, findings=findings).model_dump_json(indent=2, exclude_none=True).encode() + b"\n"
