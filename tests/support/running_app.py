"""`textimate app` in a process of its own, as a user starts it."""

import re
import subprocess
import sys
import time

import httpx

PATIENCE_SECONDS = 150


class RunningApp:
    def __init__(self, folder, *options, port=0):
        self.folder, self.options = folder, options
        command = [sys.executable, "-m", "textimate", "app", folder, "--no-browser", f"--port={port}"]
        self.process = subprocess.Popen([*command, *options], stdout=subprocess.PIPE, text=True)
        printed = re.search(r"(http://127\.0\.0\.1:(\d+))/\?token=(\S+)", self.process.stdout.readline())
        self.address, self.origin, self.port, self.token = printed.group(0, 1, 2, 3)
        self.http = httpx.Client(base_url=self.origin, timeout=PATIENCE_SECONDS, trust_env=False)

    def ask(self, method, path, json=None, *, content=None, headers=None, **query):
        params = {"token": self.token} | query
        return self.http.request(method, path, json=json, content=content, headers=headers, params=params)

    def api(self, method, path, json=None, **more):
        response = self.ask(method, f"/api/{path}", json, **more)
        assert response.status_code == 200, response.text
        return response.json()

    def problem(self, method, path, json=None, **more):
        response = self.ask(method, f"/api/{path}", json, **more)
        assert response.status_code == 400, response.text
        return response.json()["problem"]

    def upload(self, name, content, **query):
        return self.api("POST", "files", content=content, name=name, **query)

    def start(self, task, *, file=None, coding=None, **values):
        values = {option: [value] if isinstance(value, str) else value for option, value in values.items()}
        return self.api("POST", "runs", {"task": task, "file": file, "coding": coding, "values": values})

    def finished(self, run):
        deadline = time.monotonic() + PATIENCE_SECONDS
        while (run := self.api("GET", f"runs/{run['id']}"))["status"] in ("waiting", "running"):
            assert time.monotonic() < deadline
            time.sleep(0.1)
        return run

    def killed_and_restarted(self):
        self.process.kill()
        self.stop()
        self.__init__(self.folder, *self.options, port=self.port)

    def stop(self):
        self.http.close()
        self.process.terminate()
        self.process.communicate()
