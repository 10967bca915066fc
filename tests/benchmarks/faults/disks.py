"""A disk that can be filled: a small tmpfs where one can be mounted, and otherwise a limit on file sizes."""

import resource
import shutil
import subprocess
from contextlib import contextmanager, suppress


@contextmanager
def small_disk(daemon):
    daemon.data.mkdir()
    mount = ["mount", "-t", "tmpfs", "-o", "size=48m", "tmpfs", daemon.data]
    if subprocess.run(mount, capture_output=True, check=False).returncode:
        yield _FileSizeLimit(daemon)
        return
    try:
        yield _Tmpfs(daemon.data)
    finally:
        subprocess.run(["umount", "--lazy", daemon.data], check=True)


class _Tmpfs:
    kind = "tmpfs"

    def __init__(self, folder):
        self._ballast = folder / "ballast"

    def fill(self, leaving):
        with suppress(OSError), self._ballast.open("ab") as ballast:
            ballast.write(bytes(max(0, shutil.disk_usage(self._ballast).free - leaving)))

    def clear(self):
        self._ballast.unlink()


class _FileSizeLimit:
    kind = "file size limit"

    def __init__(self, daemon):
        self._daemon = daemon

    def fill(self, leaving):
        daemon = self._daemon
        daemon.largest_file = len(daemon.log) + 5000 + leaving  # its last words must still fit
        if daemon.process.poll() is None:
            resource.prlimit(daemon.process.pid, resource.RLIMIT_FSIZE, (daemon.largest_file,) * 2)

    def clear(self):
        self._daemon.largest_file = None
