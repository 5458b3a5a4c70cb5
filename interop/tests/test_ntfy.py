"""A real ntfy server takes rota's messages, or says why not."""

import json

import pytest

from harness.ntfy import TOPIC, Ntfy


def serve(rota, ntfy, **changes):
    settings = {"base_url": ntfy.url, "topic": TOPIC, "token": ntfy.token} | changes
    rota.configure('public_url = "https://rota.test"')
    rota.configure_table("channels.phone", kind="ntfy", **settings)
    rota.serve()


def refusal(rota):
    said = rota.user.run([*rota.command, "channel", "test", "phone", "--json"], check=False)
    return json.loads(said)["error"]["message"]


@pytest.mark.parametrize(
    ("settings", "content_type", "text"),
    [({}, None, "Grüße my_file"), ({"markdown": True}, "text/markdown", r"**Grüße** my\_file")],
)
def test_a_result_arrives_with_its_title_and_link(rota, user, settings, content_type, text):
    ntfy = Ntfy(user)
    serve(rota, ntfy, **settings)
    run = rota.run_once("**Grüße** my_file", "--notify", "--name", "Büro", "--deliver", "phone")
    message = ntfy.latest()

    assert (message["title"], message.get("content_type")) == ("Büro", content_type)
    assert message["message"].splitlines()[0] == text
    assert message["click"] == f"https://rota.test/runs/{run['run_id']}"


@pytest.mark.parametrize("text", ["世界 😀 ", '"'])
def test_a_long_result_is_cut_to_fit_and_is_no_attachment(rota, user, text):
    ntfy = Ntfy(user)
    serve(rota, ntfy)
    rota.run_once(text * (9000 // len(text.encode())), "--notify", "--deliver", "phone")
    message = ntfy.latest()

    assert "Cut short" in message["message"]
    assert "attachment" not in message


@pytest.mark.parametrize(
    ("changes", "expected"),
    [
        ({"token": "tk_" + "x" * 29}, 'may write to the topic ("unauthorized")'),
        ({"topic": "others"}, 'may write to the topic ("forbidden")'),
        ({"topic": "docs"}, "topic name is not allowed"),
    ],
)
def test_its_reason_for_a_refusal_is_shown(rota, user, changes, expected):
    serve(rota, Ntfy(user), **changes)
    assert expected in refusal(rota)


def test_a_used_up_quota_is_named(rota, user):
    serve(rota, Ntfy(user, VISITOR_MESSAGE_DAILY_LIMIT="1"))
    rota.json("channel", "test", "phone")
    assert "daily message quota reached" in refusal(rota)
