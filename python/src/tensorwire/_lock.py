"""Keeps a file to one appender, by the claims that docs/format.md specifies, since Node cannot use the system's locks."""

from __future__ import annotations

import errno
import os
import re
import sys
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress

# A writer that cannot be looked up, as on another machine, is taken for dead once its claim is this old.
STALE_SECONDS = 60
RENEW_SECONDS = 5
# Of writers that claim at the same moment, the first by name waits this long for the others to withdraw.
WAIT_SECONDS = 0.01
WAIT_COUNT = 30
# The machine, the thread or process, when that started, and a random part.
CLAIM_NAME = r"[0-9a-f]{16}-[1-9][0-9]{0,8}-[0-9]+-[0-9a-f]+"


def machine_name() -> str:
    """Names the set of processes whose ids mean the same here. On Linux a restart or a container makes another."""
    import hashlib  # these two are slow to import, and seldom needed
    import socket

    name = socket.gethostname()
    with suppress(OSError), open("/proc/sys/kernel/random/boot_id", encoding="ascii") as file:
        name += f" {file.read().strip()} {os.readlink('/proc/self/ns/pid')}"
    return hashlib.sha256(name.encode()).hexdigest()[:16]


def describe_thread(thread: str) -> tuple[str, str, bool] | None:
    """What Linux says of a thread: its id, its start, which tells it from a later one, and whether it has ended."""
    with suppress(OSError, IndexError), open(f"/proc/{thread}/stat", encoding="latin1") as file:
        line = file.read()
        fields = line.rpartition(")")[2].split()
        return line.split()[0], fields[19], fields[0] in "ZX"
    return None


def is_live(claim: str, now: float) -> bool:
    machine, writer, started, _ = os.path.basename(claim).split("-")
    try:
        if machine == machine_name():
            thread = None if started == "0" else describe_thread(writer)
            if thread:
                return thread[1:] == (started, False)
            if sys.platform != "win32":  # there it would interrupt the process
                with suppress(PermissionError):
                    os.kill(int(writer), 0)
        # The file is opened, since a network disk may otherwise answer from its cache.
        with open(claim, "rb") as file:
            return now - os.fstat(file.fileno()).st_mtime < STALE_SECONDS
    except OSError as error:
        return error.errno not in (errno.ESRCH, errno.ENOENT)


def live_claims(folder: str, names: list[str], now: float) -> list[str]:
    """The names of the live claims, in order. The others are removed, which is safe because no name is used twice."""
    live = []
    for name in sorted(name for name in names if re.fullmatch(CLAIM_NAME, name)):
        if is_live(os.path.join(folder, name), now):
            live.append(name)
        else:
            with suppress(OSError):
                os.remove(os.path.join(folder, name))
    return live


def lock_folder(path: str) -> str:
    return os.path.join(os.path.dirname(path), f".{os.path.basename(path)}.lock")


def second_writer(path: str, claim: str) -> BlockingIOError:
    machine, writer, *_ = claim.split("-")
    who = f"process or thread {writer}; wait for it to finish"
    if machine != machine_name():
        who = "a writer on another machine or in another container; if that was killed, try again in a minute"
    return BlockingIOError(errno.EAGAIN, f"{path!r} is being appended to by {who}")


def refuse_locked(path: str) -> None:
    """Fails if a writer is appending to the file, whose batches would be lost if the file were replaced."""
    folder, names = lock_folder(path), []
    with suppress(OSError):
        names = os.listdir(folder)
    if holders := live_claims(folder, names, time.time()):
        raise second_writer(path, holders[0])
    if names:
        with suppress(OSError):
            os.rmdir(folder)


def write_claim(claim: str, mode: str) -> None:
    with open(claim, mode) as file:
        file.write(b".")


def add_claim(claim: str) -> None:
    # A writer that is leaving may remove the folder at any moment.
    for _ in range(WAIT_COUNT):
        with suppress(FileExistsError):
            os.mkdir(os.path.dirname(claim))
        with suppress(FileNotFoundError):
            return write_claim(claim, "xb")
    write_claim(claim, "xb")


def keep_renewing(claim: str, done: threading.Event) -> None:
    while not done.wait(RENEW_SECONDS):
        with suppress(OSError):
            write_claim(claim, "r+b")


@contextmanager
def locking(path: str) -> Iterator[str]:
    """Makes the caller the only appender to the file at a path without links, and gives the path of its claim."""
    folder = lock_folder(path)
    writer, started, _ = describe_thread("thread-self") or (str(os.getpid()), "0", False)
    name = f"{machine_name()}-{writer}-{started}-{os.urandom(8).hex()}"
    claim, done = os.path.join(folder, name), threading.Event()
    try:
        add_claim(claim)
        now = os.stat(claim).st_mtime  # by the disk's clock, which all its machines share
        waits = 0
        while rivals := live_claims(folder, [other for other in os.listdir(folder) if other != name], now):
            if rivals[0] < name or waits == WAIT_COUNT:
                raise second_writer(path, rivals[0])
            time.sleep(WAIT_SECONDS)
            waits += 1
        threading.Thread(target=keep_renewing, args=(claim, done), daemon=True).start()
        yield claim
    finally:
        done.set()
        with suppress(OSError):
            os.remove(claim)
        with suppress(OSError):
            os.rmdir(folder)
