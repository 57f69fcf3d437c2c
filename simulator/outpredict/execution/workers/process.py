"""A monitored child process, whose timeout or crash is attributed to the call that was running."""

import mmap
import os
import pickle
import signal
import subprocess
import sys
import tempfile
import threading
import time
from contextlib import suppress
from itertools import takewhile
from pathlib import Path
from typing import IO, Any

lazy import psutil

from outpredict.core.limits import get_memory_limit
from outpredict.execution.workers import child
from outpredict.game.call_monitor import CALL_COUNT, EXTRA_SECONDS, PLAYER, format_timeout_message
lazy from outpredict.store.writer import MAX_OUTPUT_BYTES

_ENVIRONMENT = {f"{pool}_NUM_THREADS": "1" for pool in ("OMP", "OPENBLAS", "MKL")} | {
    "JOBLIB_MULTIPROCESSING": "0",  # `n_jobs` would oversubscribe, and can't import a plugin file
    "PYTHONIOENCODING": "utf-8:backslashreplace",
}
_POLL_SECONDS = 0.05
_PACKAGE_PREFIX = str(Path(__file__).parents[2]) + os.sep


class ProcessExited(Exception):
    """The process exited without a response. The arguments are the reason and the traceback."""


class ChildProcess:
    """A process that runs `serve_requests` of the module `module_name`; see `child`.

    With an `output` file, it is one player's process: it prints there, and its memory is limited.

    Attributes:
        status: a `CallStatus` that both processes see.
        time_limit: the process is killed when the call in `status` takes longer.
    """

    def __init__(self, module_name: str, output: IO[bytes] | None = None) -> None:
        descriptor, name = tempfile.mkstemp(prefix="outpredict-")
        self._path, self._shared_file = Path(name), os.fdopen(descriptor, "r+b", buffering=0)
        self._shared_file.write(bytes(child.STATUS_BYTES))
        self._memory_map = mmap.mmap(descriptor, child.STATUS_BYTES)
        self.status: Any = memoryview(self._memory_map).cast("q")
        # -P keeps the script's directory off the path. A new session or group gets no Ctrl-C.
        self._process = subprocess.Popen(
            [sys.executable, "-P", "-u", child.__file__, name],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=output,
            env=os.environ | _ENVIRONMENT,
            start_new_session=True,
            creationflags=getattr(subprocess, "CREATE_NEW_PROCESS_GROUP", 0),
        )
        self.time_limit: float | None = None
        self._output, self._kill_reason, self._killed = output, "", threading.Event()
        self._monitor = threading.Thread(target=self._monitor_limits, daemon=True)
        self._monitor.start()
        self.send_message((list(map(str, sys.path)), module_name))

    def send_message(self, message: object) -> None:
        self.send_pickled(pickle.dumps(message))

    def send_pickled(self, message: bytes) -> None:
        """Send the pickle `message`. If the pipe is broken, `receive_message` raises the cause."""
        assert self._process.stdin
        with suppress(OSError, ValueError):
            self._process.stdin.writelines([len(message).to_bytes(8), message])
            self._process.stdin.flush()

    def receive_message(self) -> Any:
        """Return the child's next message, or raise it if it is an exception."""
        assert self._process.stdout
        try:
            message = pickle.load(self._process.stdout)
        except EOFError, pickle.UnpicklingError:
            with suppress(subprocess.TimeoutExpired):  # it may only have closed its pipe
                self._process.wait(1)
            self.kill()
            reason = self._kill_reason or self._describe_exit()
            raise ProcessExited(reason, self._read_traceback()) from None
        if isinstance(message, Exception):
            raise message
        return message

    def measure_resident_bytes(self) -> int:
        """Return its memory use with its children's, since on Windows it may only be a launcher."""
        with suppress(psutil.Error):
            root = psutil.Process(self._process.pid)
            return sum(p.memory_info().rss for p in [root, *root.children(recursive=True)])
        return 0

    def kill(self) -> None:
        """Kill the process and its descendants. Any thread may call this."""
        self._killed.set()
        if self._process.poll() is None:
            child.kill_descendants(self._process.pid)
            self._process.kill()

    def close(self) -> None:
        self.kill()
        self._monitor.join()
        with suppress(OSError), self._process:  # closes the pipes, and waits
            pass
        self.status.release()
        self._memory_map.close()
        self._shared_file.close()
        with suppress(OSError):
            self._path.unlink()

    def _describe_exit(self) -> str:
        """Return the signal or the exit status with which the process ended."""
        code = self._process.wait()
        names = {-number: number.name for number in signal.Signals}
        outcome = f"was ended by {names[code]}" if code in names else f"exited with status {code}"
        return f"its process {outcome}"

    def _read_traceback(self) -> str:
        """Return the child's last stack, from the innermost call to the first in Outpredict."""
        self._shared_file.seek(child.STATUS_BYTES)
        lines = self._shared_file.read().decode(errors="replace").splitlines()
        return "\n".join(takewhile(lambda line: _PACKAGE_PREFIX not in line, lines))

    def _monitor_limits(self) -> None:
        """Enforce the limits on time, output and memory until the process ends.

        Time is counted in polls, so none passes while the whole job is suspended.
        """
        call_count = call_polls = total_polls = 0
        while not self._killed.wait(_POLL_SECONDS) and self._process.poll() is None:
            is_same_call = self.status[PLAYER] and self.status[CALL_COUNT] == call_count
            call_count, total_polls = self.status[CALL_COUNT], total_polls + 1
            call_polls = call_polls + 1 if is_same_call else 0
            seconds = call_polls * _POLL_SECONDS - self.status[EXTRA_SECONDS]
            if self.time_limit and seconds > self.time_limit:
                self._kill_reason = format_timeout_message(self.time_limit)
                # A blocked child may have let the pipe fill up, so another thread sends this.
                request = [child.TRACEBACK_REQUEST]
                threading.Thread(target=self.send_message, args=request, daemon=True).start()
                time.sleep(4 * _POLL_SECONDS)
                self.kill()
            if self._output and self._output.tell() > 2 * MAX_OUTPUT_BYTES:
                self._output.truncate(self._output.seek(MAX_OUTPUT_BYTES))
            should_measure = self._output and is_same_call and not total_polls % 10
            if should_measure and self.measure_resident_bytes() > get_memory_limit() / 2:
                self._kill_reason = "it took over half of this computer's memory"
                self.kill()
