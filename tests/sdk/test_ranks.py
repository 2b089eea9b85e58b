"""Which of a trial's processes are ranks, and how they keep in step. The operator is scripted."""

import contextlib

import pytest

from tests.harness import wait_for
from tests.sdk.fake_operator import output_of
from trialyard.sandbox.ports import Ports

RANK = """
    def train(trial):
        rank = os.environ["RANK"]
        def save(folder):
            if rank == os.environ.get("DIES"):
                os._exit(9)
            (folder / rank).write_text(str(step))
        open(f"began-{rank}", "w").close()
        for step in trial.steps():
            time.sleep(0.002)
            trial.report({"score": step}, save=save)
        print("ended at", trial.step)
    run(train)
"""


@pytest.fixture
def start_ranks(operator):
    with contextlib.closing(Ports()) as ports:
        group = {
            "WORLD_SIZE": "3",
            "MASTER_ADDR": "127.0.0.1",
            "TRIALYARD_PEER_PORT": str(ports.reserve()),
            "TRIALYARD_PEER_KEY": "key",
        }
        yield lambda ranks=(0, 1, 2), source=RANK, **env: [
            operator.start(source, RANK=str(n), **group | env) for n in ranks
        ]


def all_train(operator):
    """Rank 0 does not wait for the others to read the assignment, so its reports do not show this."""
    return len(list(operator.volume.glob("began-*"))) == 3 and operator.reports


def contents(operator):
    [name] = operator.checkpoints()
    return {
        path.name: int(path.read_text()) for path in (operator.volume / "checkpoints/t0" / name).iterdir()
    }


def test_one_ranks_sigterm_makes_all_save_and_stop_even_with_the_operator_away(operator, start_ranks):
    operator.assign(maxSteps=None)
    ranks = start_ranks()
    wait_for(lambda: all_train(operator))
    operator.away = True
    ranks[2].terminate()
    outputs = [output_of(rank, 143) for rank in ranks[1:]]
    operator.away = False
    outputs.append(output_of(ranks[0], 143))
    step = operator.finished[0]["reports"][-1]["step"]
    assert contents(operator) == {"0": step, "1": step, "2": step}
    assert all(f"ended at {step}\n" in output for output in outputs)


def test_in_an_elastic_trial_all_save_and_only_that_rank_stops(operator, start_ranks):
    operator.assign(maxSteps=None, elastic=True)
    ranks = start_ranks()
    wait_for(lambda: all_train(operator))
    ranks[2].terminate()
    output = output_of(ranks[2], 143)
    step = contents(operator)["2"]
    assert f"ended at {step}\n" in output
    wait_for(lambda: len(operator.reports) > step + 5)
    assert contents(operator) == {"0": step, "1": step, "2": step}
    assert [rank.poll() for rank in ranks[:2]] == [None, None]


def test_no_checkpoint_is_left_when_a_rank_dies_before_it_has_saved(operator, start_ranks):
    operator.assign(saveLast=True)
    ranks = start_ranks(DIES="1")
    assert "ended before it saved" in output_of(ranks[0], 1)
    assert "rank 0 ended" in output_of(ranks[2], 1)
    assert operator.checkpoints() == []


def test_a_process_of_another_trial_is_turned_away(operator, start_ranks):
    operator.assign()
    start_ranks([0])
    [stranger] = start_ranks([1], TRIALYARD_PEER_KEY="other")
    assert "belongs to another trial" in output_of(stranger, 1)


def test_a_group_that_forms_after_the_trial_was_taken(operator):
    operator.assign(decideAt=3, saveAtDecision=True)
    operator.answer = lambda request: {"action": "pause"} if request["waiting"] else {}
    output = operator.run("""
        import subprocess, sys
        trial, child = current(), None
        if "LOCAL_RANK" not in os.environ:
            os.environ.update(LOCAL_RANK="0", WORLD_SIZE="2", NODE_RANK="0", MASTER_ADDR="127.0.0.1")
            child = subprocess.Popen([sys.executable, __file__], env={**os.environ, "LOCAL_RANK": "1"})
        rank = os.environ["LOCAL_RANK"]
        while not trial.should_stop:
            trial.report({"score": 1}, save=lambda folder: (folder / rank).write_text("3"))
        os.write(1, f"rank {rank} ended at {trial.step} with {trial.params}\\n".encode())
        sys.exit(child and child.wait())
    """)
    assert contents(operator) == {"0": 3, "1": 3}
    assert all(f"rank {rank} ended at 3 with {{'lr': 0.5}}" in output for rank in (0, 1))


@pytest.mark.parametrize("method", ["fork", "spawn"])
def test_a_data_loaders_worker_may_read_the_trial_but_is_no_rank(operator, method):
    operator.assign()
    output = operator.run(
        """
        import multiprocessing
        trial = current()

        def work(ready):
            try:
                current().report({"score": -1})
            except Exception as error:
                print(current().params, error, flush=True)
            ready.set()
            time.sleep(60)

        if __name__ == "__main__":
            context = multiprocessing.get_context(os.environ["METHOD"])
            ready = context.Event()
            worker = context.Process(target=work, args=(ready,))
            worker.start()
            ready.wait()
            worker.terminate()
            worker.join()
            trial.report({"score": worker.exitcode})
        """,
        METHOD=method,
    )
    assert "{'lr': 0.5} report was called in a child" in output
    [finished] = operator.finished
    assert [report["metrics"] for report in finished["reports"]] == [{"score": -15}]


ENDS_EARLY = """
    rank, model = os.environ["RANK"], {}
    def save(folder):
        (folder / rank).write_text(str(model["step"]))
    def train(trial):
        for step in %s:
            model["step"] = step
            trial.report({"score": step}, save=save)
            if step == 3:
                break
        %s
    run(train)
"""


@pytest.mark.parametrize(("loop", "after"), [("trial.steps()", "model.clear()"), ("range(1, 9)", "pass")])
def test_all_ranks_save_the_step_at_which_they_end(operator, start_ranks, loop, after):
    operator.assign(saveLast=True)
    for rank in start_ranks(source=ENDS_EARLY % (loop, after)):
        output_of(rank)
    assert operator.saved_steps() == {3: [3, 3, 3]}


@pytest.mark.parametrize("trouble", ["model.clear()", "next(trial.steps())"])
def test_there_is_no_last_checkpoint_unless_every_rank_can_save_that_step(operator, start_ranks, trouble):
    operator.assign(saveLast=True)
    outputs = [
        output_of(rank)
        for rank in start_ranks(source=ENDS_EARLY % ("range(1, 9)", f"rank == '2' and {trouble}"))
    ]
    assert "step 3 could not be saved" in outputs[0]
    assert operator.finished[0]["error"] is None and operator.saved_steps() == {}
    assert not list(operator.volume.glob("checkpoints/t0/*"))


def test_a_parameter_that_only_another_rank_reads_is_not_unread(operator, start_ranks):
    operator.assign(params={"p0": 0, "p2": 0, "other": 0})
    for rank in start_ranks(source="run(lambda trial: trial.params.get('p' + os.environ['RANK']))"):
        output_of(rank)
    assert operator.finished[0]["unread"] == ["other"]


def test_no_rank_starts_on_a_checkpoint_that_is_missing(operator, start_ranks):
    operator.assign(restore="checkpoints/gone")
    output_of(start_ranks()[0], 1)
    assert operator.finished[0]["error"]["reason"] == "CheckpointMissing"
    assert not list(operator.volume.glob("began-*"))
