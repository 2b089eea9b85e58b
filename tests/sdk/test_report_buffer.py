"""The reports that are kept until the operator has stored them."""

import json

from hypothesis import given, settings
from hypothesis import strategies as st

from trialyard_sdk._report_buffer import ReportBuffer


def decoded(reports):
    return [(report["seq"], report["step"]) for report in map(json.loads, reports)]


def test_a_full_buffer_keeps_essential_reports_and_the_last_without_a_gap():
    buffer = ReportBuffer(capacity=70)
    for step in range(1, 1001):
        buffer.add(step, {"a": 1.0}, None, essential=step == 500)
    buffer.close()
    assert decoded(buffer.after(0, 1000)) == [(1, 1), (2, 2), (3, 500), (4, 1000)]
    assert buffer.left_out == 996


@settings(max_examples=50, derandomize=True, deadline=None)
@given(st.lists(st.sampled_from(["report", "send", "store", "restart", "lose answer"]), max_size=60))
def test_every_report_arrives_once_and_in_order_whatever_the_operator_forgets(events):
    buffer, heard, stored, made = ReportBuffer(), [], 0, 0

    def deliver(reports):
        heard.extend(step for seq, step in decoded(reports) if seq == len(heard) + 1)

    for event in events:
        if event == "report":
            made += 1
            buffer.add(made, {"a": 1.0}, None, essential=False)
        elif event == "store":
            stored = len(heard)
        elif event == "restart":
            del heard[stored:]
        else:
            deliver(buffer.after(buffer.heard, 100))
            if event == "send":
                buffer.acknowledge(len(heard), stored)
    rest = buffer.after(buffer.stored, 1 << 20)
    assert buffer.size == sum(len(report) + 1 for report in rest)
    deliver(rest)
    assert heard == list(range(1, made + 1))
