"""llama.cpp's server on loopback, with one thread."""

import socket
import subprocess
import time
from contextlib import contextmanager, suppress

import httpx2


@contextmanager
def serving(program, model, *options):
    """Yield the server's address."""
    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = probe.getsockname()[1]
    address = f"http://127.0.0.1:{port}"
    command = [program, "-m", model, "--host", "127.0.0.1", "--port", str(port), *options]
    command += ["-c", "1024", "-np", "1", "-t", "1", "--alias", "smollm2", "--no-warmup"]
    with subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL) as server:
        try:
            _wait_until_ready(server, address)
            yield address
        finally:
            server.kill()


def _wait_until_ready(server, address):
    deadline = time.monotonic() + 120
    while server.poll() is None and time.monotonic() < deadline:
        with suppress(httpx2.TransportError):
            if httpx2.get(f"{address}/health", trust_env=False).is_success:
                return
        time.sleep(0.1)
    raise RuntimeError(f"llama-server did not start: {server.args}")
