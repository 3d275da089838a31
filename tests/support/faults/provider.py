"""Simulated models on a given address, noting each request in a file that outlives any crash."""

import hashlib
import json
import socket
import sys
from pathlib import Path

import uvicorn

from peerjury.actors.simulator.service import Service
from peerjury.events.plan.persona import Persona


class Journal:
    def __init__(self, path):
        self.file = Path(path).open("a", buffering=1, encoding="utf-8")  # noqa: SIM115

    def append(self, request):
        self.file.write(f"{request.model} {hashlib.sha256(request.prompt.encode()).hexdigest()}\n")


if __name__ == "__main__":
    host, personas, journal = sys.argv[1:]
    models = {name: Persona(**traits) for name, traits in json.loads(personas).items()}
    listener = socket.socket(socket.AF_INET, socket.SOCK_STREAM, socket.IPPROTO_TCP)
    listener.bind((host, 0))
    listener.listen(4096)
    print(f"http://{host}:{listener.getsockname()[1]}", flush=True)
    service = Service(models, Journal(journal))
    config = uvicorn.Config(
        service, interface="asgi3", lifespan="off", log_level="critical", timeout_keep_alive=600
    )
    uvicorn.Server(config).run([listener])
