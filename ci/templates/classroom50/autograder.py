#!/usr/bin/env python3
"""Classroom 50's entry script. It belongs in the course's config repository, as
<classroom>/autograders/<assignment>/autograder.py, and is started in the student's checkout.
"""

from __future__ import annotations

import hashlib
import os
import platform
import subprocess
import sys
import tempfile
import urllib.request
from pathlib import Path

# ---- SETTINGS ----------------------------------------------------------------------------------
# REQUIRED: the URL of the folder that holds the release archive and its SHA256SUMS.
WARPGRADE_RELEASES = ""
WARPGRADE_VERSION = "0.1.1"
# The URL of the course's grading server. The team's own token comes from WARPGRADE_TOKEN, or from
# the file .warpgrade-token in its repository. Without both, the simulator grades.
# Never write a token here: students can read this file.
WARPGRADE_REMOTE = ""
# True if the assignment's runtime.runs-on names the course's own H100 runner.
WARPGRADE_H100 = False
# A rubric.toml beside this file is the rubric. With none, it is the one built into that version.
# ------------------------------------------------------------------------------------------------

RESULTS = (Path("result.json"), Path("release-body.md"))
TOKEN = Path(".warpgrade-token")


class InstallError(Exception):
    """The release cannot be had."""


def download(name: str) -> bytes:
    url = f"{WARPGRADE_RELEASES.rstrip('/')}/{name}"
    try:
        with urllib.request.urlopen(url, timeout=120) as response:
            return bytes(response.read())
    except (OSError, ValueError) as error:
        raise InstallError(f"cannot download {url}: {error}") from error


def install(folder: Path) -> Path:
    """Unpacks the pinned release into `folder`, and returns its binary."""
    name = f"warpgrade-{WARPGRADE_VERSION}-{platform.machine()}-linux.tar.gz"
    archive = download(name)
    line = f"{hashlib.sha256(archive).hexdigest()}  {name}"
    if line.encode() not in download("SHA256SUMS").splitlines():
        raise InstallError(f"{name} does not match SHA256SUMS")
    unpack = ["tar", "-xz", "--strip-components=1"]
    subprocess.run(unpack, input=archive, cwd=folder, check=True)
    return folder / "bin" / "warpgrade"


def token_in(saved: bytes) -> str:
    """A token is ASCII, so this drops only a byte-order mark and the zeros of UTF-16."""
    return saved.replace(b"\0", b"").decode("ascii", errors="ignore")


def grade(warpgrade: Path) -> int:
    backend, sandbox = ("gpu", "require") if WARPGRADE_H100 else ("sim", "auto")
    command = [str(warpgrade), "check", ".", "--out", ".", "--fetch-nvcc"]
    command += ["--backend", backend, "--sandbox", sandbox]
    environment = dict(os.environ)
    if not WARPGRADE_H100:
        command += [f"--remote={WARPGRADE_REMOTE}", "--fallback"]
        if not environment.get("WARPGRADE_TOKEN") and TOKEN.is_file():
            environment["WARPGRADE_TOKEN"] = token_in(TOKEN.read_bytes())
    for name in ("terminal", "github", "classroom50"):
        command += ["--format", name]
    rubric = Path(__file__).resolve().with_name("rubric.toml")
    if rubric.exists():
        command += ["--rubric", str(rubric)]
    return subprocess.run(command, env=environment, check=False).returncode


def discard_results() -> None:
    for path in RESULTS:
        path.unlink(missing_ok=True)


def main() -> int:
    # A result that came with the push is not a result.
    discard_results()
    if not WARPGRADE_RELEASES:
        print("Set WARPGRADE_RELEASES in autograder.py.", file=sys.stderr)
        return 2
    try:
        with tempfile.TemporaryDirectory() as folder:
            status = grade(install(Path(folder)))
    except (InstallError, OSError, subprocess.CalledProcessError) as error:
        advice = "Run the job again, or show staff its log."
        print(f"Nothing was graded: {error}. {advice}", file=sys.stderr)
        return 3
    # 1 is a failed check. To Classroom 50, any status but 0 is a fault of the machine.
    if status in (0, 1):
        return 0
    discard_results()
    return status


if __name__ == "__main__":
    sys.exit(main())
