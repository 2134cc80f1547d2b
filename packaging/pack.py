#!/usr/bin/env python3
"""Packs one binary as an archive, as npm packages and as a wheel. It publishes nothing."""

import argparse
import base64
import hashlib
import io
import json
import re
import subprocess
import tarfile
import tempfile
import tomllib
import zipfile
from pathlib import Path
from typing import NamedTuple

ROOT = Path(__file__).resolve().parent.parent
PACKAGE = tomllib.loads((ROOT / "Cargo.toml").read_text())["package"]
VERSION: str = PACKAGE["version"]
# The oldest that Node 20 supports.
OLDEST_GLIBC = (2, 28)

Files = dict[str, bytes]


class Platform(NamedTuple):
    npm_os: str
    npm_cpu: str
    wheel_tag: str

    @property
    def npm_name(self) -> str:
        return f"wasmbench-{self.npm_os}-{self.npm_cpu}"


PLATFORMS = {
    "linux-x86_64": Platform("linux", "x64", "manylinux_2_28_x86_64"),
    "linux-aarch64": Platform("linux", "arm64", "manylinux_2_28_aarch64"),
    "macos-aarch64": Platform("darwin", "arm64", "macosx_11_0_arm64"),
}


def newest_glibc(binary: bytes) -> tuple[int, ...]:
    """The twins of the built-in suite are stored in it uncompressed, so they count too."""
    versions = re.findall(rb"GLIBC_(\d+)\.(\d+)[.\d]*\0", binary)
    return max((tuple(map(int, version)) for version in versions), default=())


def licences(folder: str) -> Files:
    return {f"{folder}/{path.name}": path.read_bytes() for path in ROOT.glob("LICENSE-*")}


def mode_of(name: str) -> int:
    is_program = Path(name).name in ("wasmbench", "launcher.cjs") and not name.startswith("share/")
    return 0o755 if is_program else 0o644


def write_tar(path: Path, files: Files) -> None:
    with tarfile.open(path, "w:gz", compresslevel=6) as archive:
        for name, contents in sorted(files.items()):
            entry = tarfile.TarInfo(name)
            entry.size, entry.mode = len(contents), mode_of(name)
            archive.addfile(entry, io.BytesIO(contents))


def write_archive(path: Path, program: Path) -> None:
    files = licences("share/doc/wasmbench")
    files["share/doc/wasmbench/README.md"] = (ROOT / "README.md").read_bytes()
    files["bin/wasmbench"] = program.read_bytes()
    completions = subprocess.check_output([program, "completions", "bash"])
    files["share/bash-completion/completions/wasmbench"] = completions
    with tempfile.TemporaryDirectory() as folder:
        subprocess.check_call([program, "man", folder])
        for page in Path(folder).iterdir():
            files[f"share/man/man1/{page.name}"] = page.read_bytes()
    write_tar(path, files)


def write_npm(folder: Path, name: str, fields: dict[str, object], files: Files) -> None:
    common = {key: PACKAGE[key] for key in ("version", "description", "license")}
    files["package.json"] = json.dumps({"name": name, **common, **fields}, indent=2).encode()
    inside = {f"package/{file}": contents for file, contents in files.items()}
    write_tar(folder / f"{name}-{VERSION}.tgz", inside | licences("package"))


def write_npm_packages(folder: Path, platform: Platform, binary: bytes) -> None:
    limits: dict[str, object] = {"os": [platform.npm_os], "cpu": [platform.npm_cpu]}
    write_npm(folder, platform.npm_name, limits | {"preferUnplugged": True}, {"wasmbench": binary})
    fields: dict[str, object] = {
        "bin": {"wasmbench": "launcher.cjs"},
        "types": "wasmbench.d.ts",
        "engines": {"node": ">=20"},
        "optionalDependencies": {other.npm_name: VERSION for other in PLATFORMS.values()},
    }
    sources = ["packaging/launcher.cjs", "guest/js/wasmbench.d.ts", "README.md"]
    files = {Path(source).name: (ROOT / source).read_bytes() for source in sources}
    write_npm(folder, "wasmbench", fields, files)


def write_wheel(folder: Path, platform: Platform, binary: bytes) -> None:
    stem, tag = f"wasmbench-{VERSION}", f"py3-none-{platform.wheel_tag}"
    metadata = (
        f"Metadata-Version: 2.1\nName: wasmbench\nVersion: {VERSION}\n"
        f"Summary: {PACKAGE['description']}\nLicense: {PACKAGE['license']}\n"
        f"Description-Content-Type: text/markdown\n\n{(ROOT / 'README.md').read_text()}"
    )
    wheel = f"Wheel-Version: 1.0\nGenerator: wasmbench\nRoot-Is-Purelib: false\nTag: {tag}\n"
    files = licences(f"{stem}.dist-info") | {
        f"{stem}.data/scripts/wasmbench": binary,
        f"{stem}.dist-info/METADATA": metadata.encode(),
        f"{stem}.dist-info/WHEEL": wheel.encode(),
    }
    record = ""
    for name, contents in files.items():
        digest = base64.urlsafe_b64encode(hashlib.sha256(contents).digest()).decode().rstrip("=")
        record += f"{name},sha256={digest},{len(contents)}\n"
    files[f"{stem}.dist-info/RECORD"] = f"{record}{stem}.dist-info/RECORD,,\n".encode()
    with zipfile.ZipFile(folder / f"{stem}-{tag}.whl", "w") as archive:
        for name, contents in files.items():
            entry = zipfile.ZipInfo(name)
            entry.external_attr = (0o100000 | mode_of(name)) << 16
            archive.writestr(entry, contents, zipfile.ZIP_DEFLATED)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("program", type=Path)
    parser.add_argument("platform", choices=PLATFORMS)
    parser.add_argument("folder", type=Path, help="where the packages go")
    parser.add_argument("--any-glibc", action="store_true", help="for a trial on this machine")
    asked = parser.parse_args()
    binary, platform = asked.program.read_bytes(), PLATFORMS[asked.platform]
    if (needed := newest_glibc(binary)) > OLDEST_GLIBC and not asked.any_glibc:
        parser.error(f"it needs glibc {needed[0]}.{needed[1]}; build it with .ci/release")
    asked.folder.mkdir(parents=True, exist_ok=True)
    write_archive(asked.folder / f"wasmbench-{asked.platform}.tar.gz", asked.program.resolve())
    write_npm_packages(asked.folder, platform, binary)
    write_wheel(asked.folder, platform, binary)


if __name__ == "__main__":
    main()
