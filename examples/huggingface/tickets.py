"""The example's task: which team should get a support message. A model wrote and labelled the messages."""

import random

TEAMS = {
    "billing": [
        "I was charged twice this month",
        "the invoice shows the wrong amount",
        "when will I get my refund",
        "my card was declined",
        "the price went up without notice",
        "I need a receipt for my taxes",
        "why is there an extra fee",
        "the discount was not applied",
        "you took more money than we agreed",
        "can I pay by bank transfer",
        "the total is higher than the quote",
        "my coupon saved me nothing",
    ],
    "delivery": [
        "my parcel has not arrived",
        "the courier went to the wrong house",
        "the tracking page has not changed in days",
        "when will my order ship",
        "the package was left in the rain",
        "can you deliver on Saturday",
        "the shipment is stuck in customs",
        "nobody rang the doorbell",
        "the driver never showed up",
        "the box is still at the depot",
        "please send it to my office instead",
        "the mail is a week late",
    ],
    "account": [
        "I forgot my password",
        "I cannot log in",
        "how do I change my username",
        "someone else used my profile",
        "the verification code never works",
        "please delete my account",
        "I am locked out",
        "how do I update my email address",
        "the site does not know who I am",
        "it signs me out every minute",
        "I think I was hacked",
        "my credentials are rejected",
    ],
    "repairs": [
        "the screen is cracked",
        "the battery drains in an hour",
        "it will not turn on",
        "the motor makes a grinding noise",
        "one of the buttons is stuck",
        "it gets very hot and shuts down",
        "the handle snapped off",
        "water leaks from the bottom",
        "the speaker only buzzes",
        "smoke came out of the back",
        "a wheel is loose",
        "the lid no longer closes",
    ],
}
OPENINGS = ["", "Hello, ", "Sorry, but ", "Quick one: "]


def messages(held_out: bool) -> list[tuple[str, int]]:
    """The last four sentences of each team are never trained on."""
    rows = [
        (opening + sentence, label)
        for label, sentences in enumerate(TEAMS.values())
        for sentence in (sentences[8:] if held_out else sentences[:8])
        for opening in OPENINGS
    ]
    random.Random(0).shuffle(rows)
    return rows
