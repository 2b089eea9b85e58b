"""A scripted other end of the protocol, for what the real operator cannot be made to do on cue."""

import json
import os
import subprocess
import sys
import textwrap
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

# To try the SDK under another Python, set this and put sdk/ on PYTHONPATH.
PYTHON = os.environ.get("SDK_TEST_PYTHON", sys.executable)


class FakeOperator:
    """Hands out `assignments` in order, and stores each report unless `answer` says otherwise."""

    def __init__(self, folder, tls=None):
        self.volume = folder
        self.assignments = []
        self.reports = []
        self.finished = []
        self.requests = []
        self.clients = set()
        self.answer = lambda request: {}
        self.away = False
        self.drops_connections = False
        # The SDK has two connections, and a report may still be on its way when the turn ends.
        self._one_at_a_time = threading.Lock()
        self._turn = {}
        self._server = ThreadingHTTPServer(("127.0.0.1", 0), _Handler)
        self._server.operator = self
        if tls:
            self._server.socket = tls.wrap_socket(self._server.socket, server_side=True)
        self.url = f"{'https' if tls else 'http'}://127.0.0.1:{self._server.server_port}"
        self._programs = []
        (folder / "token").write_text("secret\n")
        threading.Thread(target=self._server.serve_forever, args=(0.01,), daemon=True).start()

    def assign(self, name="t0", **fields):
        self.assignments.append(
            {
                "action": "train",
                "trial": name,
                "attempt": 1,
                "turn": 1,
                "params": {"lr": 0.5},
                "objective": {"metric": "score", "mode": "max", "summary": "last"},
                "maxSteps": 5,
                "trialDir": f"trials/{name}",
                "checkpointDir": f"checkpoints/{name}",
                "logFile": f"trials/{name}/output.log",
                "variables": {"TRIALYARD_TRIAL": name, "TRIALYARD_PARAMS": '{"lr": 0.5}'},
                "fromANewerOperator": True,
                **fields,
            }
        )

    def start(self, source, **env):
        script = self.volume / f"program{len(self._programs)}.py"
        script.write_text(
            "import os, time\nfrom trialyard_sdk import current, run\n" + textwrap.dedent(source)
        )
        ours = {
            "TRIALYARD_URL": self.url,
            "TRIALYARD_TOKEN_FILE": str(self.volume / "token"),
            "TRIALYARD_STORAGE_DIR": str(self.volume),
        }
        program = subprocess.Popen(
            [PYTHON, script],
            env=os.environ | ours | env,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            cwd=self.volume,
            text=True,
        )
        self._programs.append(program)
        return program

    def run(self, source, code=0, **env):
        return output_of(self.start(source, **env), code)

    def checkpoints(self, trial="t0"):
        return sorted(path.name for path in (self.volume / "checkpoints" / trial).iterdir())

    def saved_steps(self, turn=0):
        """For each checkpoint that the operator was told of: its step, and what its files hold."""
        finished = self.finished[turn]
        reports, folder = finished["reports"], self.volume / "checkpoints" / finished["trial"]
        names = {each["step"]: each["checkpoint"] for each in reports if "checkpoint" in each}
        if "checkpoint" in finished:
            names[reports[-1]["step"]] = finished["checkpoint"]
        return {
            step: [int(file.read_text()) for file in sorted((folder / name).iterdir())]
            for step, name in names.items()
        }

    def close(self):
        for program in self._programs:
            program.kill()
            program.wait()
            program.stdout.close()
        self._server.shutdown()
        self._server.server_close()

    def respond(self, path, request):
        with self._one_at_a_time:
            self.requests.append((path, request))
            if self.away:
                return {"status": 503, "error": "away"}
            return self._report(request) if path == "/v1/report" else self._next(request)

    def _report(self, request):
        if request["trial"] != self._turn.get("trial"):
            return {"status": 409, "error": "that turn is over"}
        self._hear(request["reports"])
        scripted, heard, due = self.answer(request), len(self.reports), self._turn.get("decideAt")
        if due and heard and self.reports[-1]["step"] >= due and "score" in self.reports[-1]["metrics"]:
            due = None
        return {"heard": heard, "stored": heard, "action": "continue", "decideAt": due, **scripted}

    def _next(self, request):
        if finished := request["finished"]:
            self._hear(finished["reports"])
            self.finished.append({**finished, "reports": self.reports, "reusable": request["reusable"]})
            self.reports = []
        may_train = request["reusable"] or not finished
        self._turn = self.assignments.pop(0) if self.assignments and may_train else {"action": "exit"}
        return self._turn

    def _hear(self, reports):
        for report in reports:
            if report["seq"] == len(self.reports) + 1:
                self.reports.append(report)


def output_of(program, code=0):
    output = program.communicate(timeout=60)[0]
    assert program.returncode == code, output
    return output


class _Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def do_POST(self):
        operator = self.server.operator
        operator.clients.add(self.client_address)
        data = self.rfile.read(int(self.headers["Content-Length"]))
        if self.headers["Authorization"] != "Bearer secret":
            answer = {"status": 401, "error": "bad token"}
        elif len(data) > 1 << 20:
            answer = {"status": 413, "error": "too large"}
        else:
            answer = operator.respond(self.path, json.loads(data))
        body = json.dumps(answer).encode()
        self.send_response(answer.get("status", 200))
        self.send_header("Content-Length", str(len(body)))
        self.end_headers()
        self.wfile.write(body)
        self.close_connection = operator.drops_connections

    def log_message(self, *args):
        pass
