"""What is sent again, and with which verdicts, whatever the operator stores or forgets."""

import json

from hypothesis import given, settings
from hypothesis import strategies as st

from trialyard_sdk._delivery import Delivery
from trialyard_sdk._protocol import Answer, Assignment
from trialyard_sdk._report_buffer import ReportBuffer

EVENTS = ["report", "decide", "send", "lose answer", "store", "restart", "give up"]


def new_delivery(**options):
    return Delivery(Assignment("t", {}, 0, {}), ReportBuffer(**options))


def report(delivery, decide):
    delivery.buffer.add(1, {"a": 1.0}, None, essential=decide)
    if decide:
        delivery.awaited = delivery.buffer.last


@settings(max_examples=200, derandomize=True, deadline=None)
@given(st.lists(st.sampled_from(EVENTS), min_size=10, max_size=60))
def test_a_report_carries_a_verdict_exactly_if_the_program_went_on_by_it(events):
    delivery, heard, stored, went_on = new_delivery(), 0, 0, set()

    def check(reports):
        assert all(("verdict" in each) == (each["seq"] in went_on) for each in reports)

    for event in events:
        if event in ("report", "decide"):
            if delivery.awaited is None:
                report(delivery, event == "decide")
        elif event == "store":
            stored = heard
        elif event == "restart":
            heard = stored
        elif event == "give up":
            delivery.awaited = None
        else:
            batch, awaited = delivery.next_batch(), delivery.awaited
            reports = json.loads(batch.body)["reports"]
            check(reports)
            for each in reports:
                heard += each["seq"] == heard + 1
            if event == "lose answer":
                delivery.failed(0)
                continue
            delivery.answered(batch, Answer(heard, stored, "continue", None, None), 0)
            if awaited == heard:
                assert delivery.awaited is None
                went_on.add(awaited)
    rest = delivery.buffer.after(delivery.buffer.stored, 1 << 20)
    check(map(json.loads, rest))
    assert delivery.buffer.size == sum(len(each) + 1 for each in rest)


def test_a_pause_is_not_replayed_as_a_verdict():
    delivery = new_delivery()
    report(delivery, decide=True)
    delivery.answered(delivery.next_batch(), Answer(1, 0, "pause", None, None), 0)
    assert b"verdict" not in delivery.buffer.after(0, 1000)[0]


def test_a_full_buffer_makes_the_operator_store_before_it_answers():
    delivery, stored, sizes = new_delivery(capacity=1000), 0, []
    for seq in range(1, 200):
        report(delivery, decide=True)
        batch = delivery.next_batch()
        if not json.loads(batch.body)["keepsVerdicts"]:
            stored = seq
        delivery.answered(batch, Answer(seq, stored, "continue", None, None), 0)
        sizes.append(delivery.buffer.size)
    assert 900 < max(sizes) < 1100
