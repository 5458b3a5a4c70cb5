"""The Standard Webhooks library accepts what a webhook channel sends."""

from base64 import b64encode

import pytest
from standardwebhooks import Webhook, WebhookVerificationError

KEY = b"a key that only this test knows!"
SECRETS = {"whsec": f"whsec_{b64encode(KEY).decode()}", "plain": KEY.decode()}
MESSAGE = 'Grüße, "世界"\nsecond line'


def notify(rota, receiver, secret):
    rota.configure_table("channels.team", kind="webhook", url=receiver.url, secret=secret)
    rota.serve()
    return rota.run_once(MESSAGE, "--notify", "--deliver", "team")


@pytest.mark.parametrize("form", SECRETS)
def test_the_signature_holds_for_this_body_and_key_only(rota, receiver, form):
    run = notify(rota, receiver, SECRETS[form])
    delivery = receiver.next()
    headers = dict(delivery.headers)

    payload = Webhook(KEY).verify(delivery.body, headers)
    assert payload["type"] == "run.finished"
    assert (payload["run"]["run_id"], payload["run"]["output"]) == (run["run_id"], MESSAGE)

    with pytest.raises(WebhookVerificationError):
        Webhook(KEY).verify(delivery.body + b" ", headers)
    with pytest.raises(WebhookVerificationError):
        Webhook(KEY[::-1]).verify(delivery.body, headers)


def test_a_retry_is_signed_under_the_same_id(rota, receiver):
    receiver.refusals_left = 1
    notify(rota, receiver, SECRETS["whsec"])
    attempts = [receiver.next(), receiver.next()]

    for attempt in attempts:
        Webhook(SECRETS["whsec"]).verify(attempt.body, dict(attempt.headers))
    first, second = (dict(attempt.headers)["webhook-id"] for attempt in attempts)
    assert first == second
