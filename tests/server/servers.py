"""Real server processes, and a real PostgreSQL, on loopback."""

import os
import re
import shutil
import socket
import subprocess
import sys
import tempfile
import time
from contextlib import contextmanager
from pathlib import Path

import httpx
import pytest


def eventually(check, seconds=60):
    deadline = time.monotonic() + seconds
    while not (found := check()):
        assert time.monotonic() < deadline, "it never happened"
        time.sleep(0.05)
    return found


class Server:
    def __init__(self, model, *options, **environment):
        self.log_file = Path(model).with_suffix(".log")
        command = [sys.executable, "-m", "nextpoi", "serve", model, "--port", "0", *options]
        with self.log_file.open("w") as log:
            self.process = subprocess.Popen(command, stderr=log, env=os.environ | environment)
        self.client = None

    def __enter__(self):
        eventually(lambda: "Serving" in self.log or self.process.poll() is not None)
        assert self.process.poll() is None, self.log
        self.url = "http://127.0.0.1:" + re.search(r"http://\S+:(\d+)", self.log)[1]
        self.client = httpx.Client(base_url=self.url, timeout=60, trust_env=False)
        self.get, self.post, self.delete = self.client.get, self.client.post, self.client.delete
        return self

    def __exit__(self, *_):
        self.client.close()
        self.process.terminate()
        self.process.wait()

    @property
    def log(self):
        return self.log_file.read_text()

    def ask(self, **question):
        response = self.post("/v1/recommend", json=question)
        assert response.status_code == 200, response.text
        return response.json()

    def send(self, *checkins):
        return self.post("/v1/checkins", json={"checkins": checkins})

    def trail(self, user):
        found = self.get(f"/v1/users/{user}", params={"limit": 5000}).json()
        return [step["poi"] for step in found.get("history", ())]


class Postgres:
    def __init__(self, programs, folder):
        self.programs, self.folder, self.made = programs, folder, 0
        with socket.create_server(("127.0.0.1", 0)) as probe:
            self.port = probe.getsockname()[1]

    def run(self, program, *arguments):
        user = "postgres" if os.geteuid() == 0 else None  # it refuses to run as root
        command = [self.programs / program, *arguments]
        subprocess.run(command, user=user, cwd=self.folder, check=True, stdout=subprocess.DEVNULL)

    def start(self):
        options = f"-p {self.port} -k {self.folder} -h 127.0.0.1"
        self.run("pg_ctl", "-D", "data", "-l", "log", "-o", options, "start")

    def crash(self):
        self.run("pg_ctl", "-D", "data", "-m", "immediate", "stop")

    def new_url(self):
        self.made += 1
        self.run(
            "createdb", "-h", "127.0.0.1", "-p", str(self.port), "-U", "test", f"db{self.made}"
        )
        return f"postgresql://test:hunter2@127.0.0.1:{self.port}/db{self.made}"


@contextmanager
def postgres():
    found = max(Path("/usr/lib/postgresql").glob("*/bin/initdb"), default=None)
    if (found := found or shutil.which("initdb")) is None:
        pytest.skip("PostgreSQL's server is not installed")
    with tempfile.TemporaryDirectory() as folder:
        if os.geteuid() == 0:
            shutil.chown(folder, "postgres")
        database = Postgres(Path(found).resolve().parent, folder)
        database.run("initdb", "-D", "data", "-U", "test", "-A", "trust", "-E", "UTF8", "--no-sync")
        database.start()
        try:
            yield database
        finally:
            database.crash()
