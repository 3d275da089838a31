"""moto's S3 server on loopback, behind a hook that can fail or watch any request.

As a program, it serves at the host and port that it is given until it is killed.
"""

import logging
import sys
import threading
import urllib.request
from contextlib import contextmanager

BUCKET = "runs"


def settings(endpoint):
    keys = {"AWS_ACCESS_KEY_ID": "dummy", "AWS_SECRET_ACCESS_KEY": "dummy-secret"}
    return {**keys, "AWS_REGION": "us-east-1", "AWS_ENDPOINT_URL": endpoint}


class Server:
    """`fault(method, path)` may return "refuse", or "lose" to carry a request out unanswered."""

    def __init__(self):
        from moto.server import create_backend_app

        self._moto, self._one_at_a_time = create_backend_app("s3"), threading.Lock()
        self.reset()

    def reset(self):
        self.fault, self.requests = lambda method, path: None, []

    def __call__(self, environ, respond):
        request = environ["REQUEST_METHOD"], environ["PATH_INFO"]
        self.requests.append(request)
        fault = self.fault(*request)
        with self._one_at_a_time:  # moto checks a write's condition and then writes, with no lock.
            if fault is None:
                return self._moto(environ, respond)
            if fault == "lose":
                self._moto(environ, lambda *_: None)
        respond("503 Service Unavailable", [])
        return [b"<Error><Code>SlowDown</Code></Error>"]


@contextmanager
def serving(host="127.0.0.1", port=0):
    from werkzeug.serving import make_server

    logging.getLogger("werkzeug").setLevel(logging.ERROR)
    http = make_server(host, port, server := Server(), threaded=True)
    threading.Thread(target=http.serve_forever, args=(0.05,), daemon=True).start()
    server.url = f"http://{host}:{http.port}"
    direct = urllib.request.build_opener(urllib.request.ProxyHandler({}))
    direct.open(urllib.request.Request(f"{server.url}/{BUCKET}", method="PUT")).close()
    try:
        yield server
    finally:
        http.shutdown()


if __name__ == "__main__":
    with serving(sys.argv[1], int(sys.argv[2])) as served:
        print(served.url, flush=True)
        threading.Event().wait()
