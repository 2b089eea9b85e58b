"""A real SDK process against a scripted operator."""

import contextlib
import datetime
import ipaddress
import signal
import ssl

import pytest
from cryptography import x509
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import ec

from tests.harness import wait_for
from tests.sdk.fake_operator import FakeOperator, output_of
from trialyard.api.names import SDK_MARKER
from trialyard.sandbox.ports import Ports
from trialyard_sdk._checkpoints import obsolete
from trialyard_sdk._protocol import MARKER

COUNT = """
    def train(trial):
        for step in trial.steps():
            print("at", trial.name, step)
            assert trial.params["lr"]
            trial.report({"score": step}, save=lambda folder: (folder / "step").write_text(str(step)))
            time.sleep(float(os.environ.get("PAUSE", 0)))
    run(train)
"""


def steps(finished):
    return [report["step"] for report in finished["reports"]]


def saved(finished):
    return [report["step"] for report in finished["reports"] if "checkpoint" in report]


def test_one_process_runs_trial_after_trial_with_one_request_between_two(operator):
    for name in ("t0", "t1", "t2"):
        operator.assign(name)
    output = operator.run(COUNT, http_proxy="http://127.0.0.1:1", HTTP_PROXY="http://127.0.0.1:1")
    assert [steps(finished) for finished in operator.finished] == [[1, 2, 3, 4, 5]] * 3
    assert [path for path, _ in operator.requests].count("/v1/next") == 4
    assert len(operator.clients) <= 2
    own = "".join(f"at t1 {step}\n" for step in range(1, 6))
    assert f"trialyard-sdk: begin t1 attempt 1\n{own}trialyard-sdk: end t1\n" in output
    assert (operator.volume / "trials/t1/output.log").read_text() == operator.finished[1]["logTail"] == own


@pytest.mark.parametrize(
    ("fields", "env", "expected"),
    [
        ({}, {}, []),
        ({"saveLast": True}, {}, [5]),
        ({"saveLast": True, "checkpointDir": None}, {}, []),
        ({"decideAt": 2, "saveAtDecision": True}, {}, [2]),
        ({"objective": {"metric": "score", "mode": "max", "summary": "best"}, "best": 3}, {}, [4, 5]),
        ({"objective": {"metric": "score", "mode": "min", "summary": "best"}}, {}, [1]),
        ({}, {"TRIALYARD_CHECKPOINT_SECONDS": "0"}, [1, 2, 3, 4, 5]),
    ],
)
def test_save_is_called_only_when_needed(operator, fields, env, expected):
    operator.assign(**fields)
    operator.run(COUNT, **env)
    assert saved(operator.finished[0]) == expected


@pytest.mark.parametrize(("action", "last", "checkpoints"), [("stop", 2, []), ("pause", 3, [3])])
def test_a_stop_is_at_once_and_a_pause_waits_for_a_checkpoint(operator, action, last, checkpoints):
    operator.assign(decideAt=2)
    operator.answer = lambda request: {"action": action} if request["waiting"] else {}
    operator.run(COUNT)
    assert (steps(operator.finished[0])[-1], saved(operator.finished[0])) == (last, checkpoints)


def test_an_old_attempt_stops_and_drops_its_reports(operator):
    operator.assign(decideAt=2)
    operator.answer = lambda request: {"status": 409, "error": "an old attempt"}
    assert "at t0 3" not in operator.run(COUNT)
    assert operator.requests[-1][1]["finished"]["reports"] == []


def test_training_goes_on_while_the_operator_is_away_and_nothing_is_lost(operator):
    operator.assign(maxSteps=50, decideAt=10, saveAtDecision=True)

    def crash(request):
        operator.away, operator.reports, operator.answer = True, [], lambda request: {}
        return {"status": 503}

    operator.answer = crash
    program = operator.start(COUNT)
    while "trialyard-sdk: end t0" not in (line := program.stdout.readline()):
        assert line
    operator.away = False
    output_of(program)
    assert steps(operator.finished[0]) == list(range(1, 51))
    assert saved(operator.finished[0]) == [10]


def test_a_decision_survives_an_operator_that_forgot_what_it_had_heard(operator):
    operator.assign(maxSteps=9, decideAt=2)

    def answer(request):
        heard = len(operator.reports)
        if heard == 4 and request["reports"][0]["seq"] > 1:
            operator.reports = []
        stop = len(operator.reports) == 4 and request["waiting"]
        return {"stored": 0, "decideAt": 2 if heard < 2 else 4, "action": "stop" if stop else "continue"}

    operator.answer = answer
    operator.run(COUNT)
    assert steps(operator.finished[0]) == [1, 2, 3, 4]


def verdicts(reports):
    return {report["step"]: report["verdict"] for report in reports if "verdict" in report}


def test_training_goes_on_with_nothing_stored_and_a_restarted_operator_is_told_each_verdict(operator):
    operator.assign(maxSteps=9, decideAt=2)
    replayed = []

    def answer(request):
        if len(operator.reports) == 6 and not replayed:
            replayed.append(request)
            operator.reports = []
        elif len(replayed) == 1:
            replayed.append(request)
        return {"stored": 0, "decideAt": len(operator.reports) // 2 * 2 + 2}

    operator.answer = answer
    assert "no answer" not in operator.run(COUNT)
    assert all(request["keepsVerdicts"] for path, request in operator.requests if path == "/v1/report")
    assert replayed[1]["waiting"] and steps(replayed[1]) == [1, 2, 3, 4, 5, 6]
    assert verdicts(replayed[1]["reports"]) == {2: "continue", 4: "continue"}
    assert verdicts(operator.requests[-1][1]["finished"]["reports"]) == dict.fromkeys(
        (2, 4, 6, 8), "continue"
    )


def test_a_decision_is_asked_for_again_if_the_connection_was_closed_meanwhile(operator):
    operator.assign(decideAt=1)
    operator.drops_connections = True
    operator.answer = lambda request: (
        {"action": "stop"} if len(operator.reports) == 3 else {"decideAt": len(operator.reports) + 1}
    )
    operator.run(COUNT)
    assert steps(operator.finished[0]) == [1, 2, 3]


def test_more_reports_than_one_request_holds_all_arrive(operator):
    operator.assign(maxSteps=2000)
    operator.answer = lambda request: {} if request["waiting"] else {"stored": 0}
    operator.run("""
        wide = {f"metric{i}": 0.5 for i in range(100)}
        run(lambda trial: [trial.report({"score": step, **wide}) for step in trial.steps()])
    """)
    assert steps(operator.finished[0]) == list(range(1, 2001))


def test_checkpoints_that_the_operator_lets_go_are_removed(operator):
    operator.assign(maxSteps=None, decideAt=1, saveAtDecision=True)
    operator.answer = lambda request: {"decideAt": len(operator.reports) + 1, "keep": ["a1-t1-2", "a1-t1-4"]}
    (operator.volume / "checkpoints/t0/a0-t1-7.partial").mkdir(parents=True)
    operator.start("""
        trial = current()
        for step in range(5):
            trial.report({"score": 1}, save=lambda folder: (folder / "x").touch())
        time.sleep(60)
    """)
    wait_for(lambda: len(operator.reports) == 5 and operator.checkpoints() == ["a1-t1-2", "a1-t1-4"])


def test_sigterm_saves_the_step_in_progress_and_leaves(operator):
    operator.assign(maxSteps=None)
    operator.assign("never")
    program = operator.start(COUNT, PAUSE="0.01")
    wait_for(lambda: operator.reports)
    program.terminate()
    output_of(program, 143)
    [finished] = operator.finished
    assert finished["interrupted"] and not finished["reusable"]
    assert saved(finished) == steps(finished)[-1:]


def test_an_idle_process_leaves_at_once_on_sigterm(operator):
    operator.assign()
    operator.assignments += [{"action": "wait"}] * 100_000
    program = operator.start(COUNT)
    wait_for(lambda: operator.finished)
    program.terminate()
    output_of(program, 143)
    assert not any(finished["interrupted"] for finished in operator.finished)


def test_an_error_is_reported_and_retires_the_process(operator):
    operator.assign()
    operator.assign("never")
    operator.run("run(lambda trial: {}['lr'])", code=1)
    [finished] = operator.finished
    assert finished["error"] == {"reason": "Error", "message": "KeyError: 'lr'"}
    assert "Traceback" in finished["logTail"] and not finished["reusable"]


def test_the_last_output_of_a_crash_reaches_the_file_and_the_log(operator):
    operator.assign()
    source = "current(); os.system('echo child'); os.write(2, b'last words'); os.kill(os.getpid(), 9)"
    assert operator.run(source, code=-signal.SIGKILL).endswith("child\nlast words")
    assert (operator.volume / "trials/t0/output.log").read_text() == "child\nlast words"


def test_the_reason_for_an_early_end_is_in_the_log_before_the_process_ends(operator):
    """A container's other processes are killed when its first ends, however far behind the copier is."""
    operator.away = True
    source = """
        import atexit, signal, threading
        spawn = os.posix_spawn

        def spawn_a_slow_copier(*args, **options):
            copier = spawn(*args, **options)
            os.kill(copier, signal.SIGSTOP)
            resume = threading.Timer(0.3, os.kill, (copier, signal.SIGCONT))
            resume.daemon = True
            resume.start()
            atexit.register(os.kill, copier, signal.SIGKILL)
            return copier

        os.posix_spawn = spawn_a_slow_copier
        current()
    """
    assert "cannot reach the operator" in operator.run(source, code=1, TRIALYARD_CONNECT_SECONDS="0")


def test_a_checkpoint_that_was_never_reported_is_replaced(operator):
    operator.assign(maxSteps=1, saveLast=True)
    checkpoint = operator.volume / "checkpoints/t0/a1-t1-1"
    (checkpoint / "stale").mkdir(parents=True)
    operator.run(COUNT)
    assert [path.name for path in checkpoint.iterdir()] == ["step"]


def test_a_missing_checkpoint_is_named(operator):
    operator.assign(restore="checkpoints/gone")
    operator.run(COUNT, code=1)
    error = operator.finished[0]["error"]
    assert error["reason"] == "CheckpointMissing" and "checkpoints/gone is missing" in error["message"]


@pytest.mark.parametrize("cause", ["Connection refused", "bad token"])
def test_an_operator_that_cannot_be_reached_at_the_start_is_named(operator, cause):
    (operator.volume / "token").write_text("wrong")
    with contextlib.closing(Ports()) as ports:
        url = operator.url if cause == "bad token" else f"http://127.0.0.1:{ports.reserve()}"
        output = operator.run(COUNT, code=1, TRIALYARD_URL=url, TRIALYARD_CONNECT_SECONDS="0.1")
    assert f"cannot reach the operator at {url}" in output and cause in output
    assert "Traceback" not in output


def self_signed(path):
    key, name = ec.generate_private_key(ec.SECP256R1()), x509.Name.from_rfc4514_string(f"CN={path.stem}")
    now, day = datetime.datetime.now(datetime.UTC), datetime.timedelta(days=1)
    address = x509.SubjectAlternativeName([x509.IPAddress(ipaddress.ip_address("127.0.0.1"))])
    builder = x509.CertificateBuilder(name, name, key.public_key(), 1, now - day, now + day)
    pem = serialization.Encoding.PEM
    path.write_bytes(
        builder.add_extension(address, critical=False).sign(key, hashes.SHA256()).public_bytes(pem)
        + key.private_bytes(pem, serialization.PrivateFormat.PKCS8, serialization.NoEncryption())
    )
    return str(path)


def test_tls_trusts_the_ca_file_and_nothing_else(tmp_path):
    ours, other = self_signed(tmp_path / "ours.pem"), self_signed(tmp_path / "other.pem")
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    context.load_cert_chain(ours)
    operator = FakeOperator(tmp_path, context)
    operator.assign()
    try:
        refused = operator.run(COUNT, code=1, TRIALYARD_CA_FILE=other, TRIALYARD_CONNECT_SECONDS="0")
        assert "CERTIFICATE_VERIFY_FAILED" in refused
        operator.run(COUNT, TRIALYARD_CA_FILE=ours)
        assert steps(operator.finished[0]) == [1, 2, 3, 4, 5]
    finally:
        operator.close()


def test_the_marker_is_the_one_that_the_operator_looks_for():
    assert MARKER == SDK_MARKER


def test_only_checkpoints_that_the_operator_has_judged_are_obsolete():
    entries = ["a1-t0-0", "a1-t3-9.partial", "a2-t1-4", "a2-t1-5", "a2-t1-10", "a2-t2-1", "a10-t1-1", "notes"]
    assert obsolete(entries, {"a2-t1-4"}, (2, 1, 5)) == ["a1-t0-0", "a1-t3-9.partial", "a2-t1-5"]
