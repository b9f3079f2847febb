"""Makes files and folders that only their owner can read, for whatever holds unmasked trace text."""

import os
import stat
from pathlib import Path

_OTHERS = stat.S_IRWXG | stat.S_IRWXO


def make_private(path: Path, *, folder: bool = False) -> Path:
    """Creates the file or folder for its owner alone, and gives its path. Call it before writing anything there.

    A file that exists keeps its content and is closed to others. A folder, device or pipe that exists is left as it
    is, since other things depend on it.
    """
    if folder:
        path.mkdir(0o700, parents=True, exist_ok=True)
    elif not path.exists():
        os.close(os.open(path, os.O_WRONLY | os.O_CREAT, 0o600))
    elif path.is_file() and (mode := path.stat().st_mode) & _OTHERS:
        path.chmod(stat.S_IMODE(mode) & ~_OTHERS)
    return path
