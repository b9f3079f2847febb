"""Looks for payloads among real files. Nothing outside the root is opened, whatever a locator or a link says."""

import hashlib
import os
import re
from contextlib import suppress
from dataclasses import replace
from datetime import UTC, datetime
from fnmatch import fnmatchcase
from functools import cache, cached_property
from pathlib import Path, PurePosixPath

from pydantic import BaseModel

from inview.ingest.files.log_files import printable, walk
from inview.models.analyses.recovery.checks import ContractOutcome, Observation, check
from inview.models.analyses.recovery.payloads import Payload
from inview.models.context.text.names import canonical, is_url
from inview.models.facts.errors import InviewError
from inview.models.facts.trace import Contract
from inview.models.results.analysis import Analysis


class _Sidecar(BaseModel):
    """`NAME.meta.json`, in which a store can say what the file `NAME` is."""

    object: str | None = None
    version: str | None = None
    representation: str | None = None


class PayloadFolder:
    """A folder that should hold the payloads of a trace's recovery contracts."""

    def __init__(self, root: Path) -> None:
        if not root.is_dir():
            raise InviewError(f"{printable(root)}: not a folder")
        self.root = root.resolve()
        self._hash = cache(self._hash_of)

    def verify(self, analysis: Analysis) -> list[tuple[Payload, ContractOutcome]]:
        contracts = analysis.trace.contracts
        return [
            (payload, check(payload, [self._observe(payload.contract)], contracts)) for payload in analysis.payloads
        ]

    def _observe(self, contract: Contract) -> Observation:
        now = Observation(time=datetime.now(UTC))
        if not contract.locator or is_url(contract.locator) or "\0" in contract.locator:
            return replace(now, detail="It has no locator that names a file.")
        locator = canonical(contract.locator)
        is_absolute = re.match(r"/|~|[A-Za-z]:/", locator)
        path = self._rebased(locator) if is_absolute else self.root / locator
        if path is None or not self._inside(path):
            return replace(
                now,
                declared="outside the root",
                detail=f"{contract.locator} leads outside the root, and was not followed.",
            )
        try:
            if path.is_file():
                return self._read(path, now)
        except PermissionError:
            return replace(now, declared="permission denied", detail=f"{contract.locator} cannot be read.")
        except OSError as error:
            return replace(now, found=False, detail=f"{contract.locator}: {error.strerror}.")
        return self._elsewhere(contract, locator, now)

    def _inside(self, path: Path) -> bool:
        return Path(os.path.realpath(path)).is_relative_to(self.root)

    def _rebased(self, locator: str) -> Path | None:
        """The longest end of an absolute path that exists under the root. Such a path is often another machine's."""
        if Path(locator).is_absolute() and self._inside(Path(locator)):
            return Path(locator)
        parts = PurePosixPath(locator).parts
        ends = (self.root.joinpath(*parts[start:]) for start in range(1, len(parts)))
        return next((path for path in ends if self._inside(path) and os.path.lexists(path)), None)

    def _read(self, path: Path, seen: Observation) -> Observation:
        # The superuser can read anything, and the agent that needs the file cannot.
        if not path.stat().st_mode & 0o444:
            raise PermissionError
        described = _Sidecar()
        sidecar = path.with_name(path.name + ".meta.json")
        if self._inside(sidecar) and sidecar.is_file():
            try:
                described = _Sidecar.model_validate_json(sidecar.read_text("utf-8-sig"))
            except ValueError:
                raise InviewError(
                    f"{printable(sidecar)}: not a JSON object whose object, version and representation are text"
                ) from None
        return replace(seen, found=True, sha256=self._hash(path), **described.model_dump())

    def _elsewhere(self, contract: Contract, locator: str, seen: Observation) -> Observation:
        """Looks for a payload that is not at its locator.

        A pattern or a bare name may match several files. Any other locator has moved if its bytes or its name are
        found in another place.
        """
        name = PurePosixPath(locator).name
        is_pattern = "*" in locator
        if is_pattern:
            named = [path for path in self._files if fnmatchcase(self._name(path), locator)]
        else:
            named = [path for path in self._files if path.name == name]
        if len(named) > 1 and (is_pattern or locator == name):
            return replace(seen, candidates=tuple(map(self._name, named)))
        if contract.sha256 and not is_pattern:
            same_bytes = self._first_with_hash(named + self._files, contract.sha256)
            named = [same_bytes] if same_bytes else []
        if len(named) != 1:
            return replace(seen, found=False)
        try:
            return self._read(named[0], replace(seen, moved_to=None if is_pattern else self._name(named[0])))
        except PermissionError:
            return replace(seen, declared="permission denied", detail=f"{self._name(named[0])} cannot be read.")

    @cached_property
    def _files(self) -> list[Path]:
        return [path for path in walk(self.root, lambda error: None) if self._inside(path) and os.path.isfile(path)]  # noqa: PTH113

    def _name(self, path: Path) -> str:
        return printable(path.relative_to(self.root).as_posix())

    def _first_with_hash(self, paths: list[Path], sha256: str) -> Path | None:
        for path in paths:
            with suppress(OSError):
                if self._hash(path) == sha256.lower():
                    return path
        return None

    @staticmethod
    def _hash_of(path: Path) -> str:
        with path.open("rb") as stream:
            return hashlib.file_digest(stream, "sha256").hexdigest()
