"""The web pages, in headless Chromium."""

import threading

import pytest
from playwright.sync_api import expect

from harness.browser import browse, sign_in
from harness.model import Call, Say
from harness.servers import add_filesystem, add_model
from harness.user import PATIENCE_SECONDS

MARKUP = "<script>document.title = 'ran'</script>"


@pytest.fixture
def page(rota):
    with browse(rota) as page:
        yield page


def press(page, name):
    page.get_by_role("button", name=name, exact=True).click()


def test_a_person_creates_a_plan_watches_it_run_and_approves_a_call(rota, model, page):
    note = rota.user.workdir / "done.txt"
    add_model(rota, model.url)
    add_filesystem(rota, note.parent)
    may_begin, may_end = threading.Event(), threading.Event()

    def once(event, reply):
        return lambda _: event.wait(PATIENCE_SECONDS) and reply

    model.on(
        "Water the plants",
        once(may_begin, Call("files__write_file", {"path": str(note), "content": MARKUP})),
        once(may_end, Say(f"**Watered.** {MARKUP} ![pixel]({model.url}/pixel.png)")),
    )
    model.on("And the fern?", Say("The fern too."))
    rota.serve()

    page.goto(rota.url)
    expect(page.get_by_role("heading")).to_have_text("Sign in from your terminal")
    sign_in(page, rota)
    page.get_by_role("link", name="New plan").click()
    page.get_by_label("Name").fill("Plants")
    page.get_by_label("Instructions").fill("Water the plants")
    page.get_by_label("When").fill("whenever")
    press(page, "Create plan")
    expect(page.get_by_label("When")).to_have_attribute("aria-invalid", "true")
    expect(page.get_by_label("When")).to_be_focused()
    page.get_by_label("When").fill("0 9 29 2 *")
    expect(page.locator("#preview li")).to_contain_text(["29 Feb"] * 5)
    press(page, "Create plan")
    press(page, "Run now")

    # From here to the result, the page changes only by itself and by the approval.
    expect(page.locator("#transcript")).to_contain_text("scripted/script")
    page.get_by_label("Reply").fill("half a thought")
    may_begin.set()
    expect(page.locator(".ask")).to_contain_text(MARKUP)
    expect(page.get_by_label("Reply")).to_have_value("half a thought")
    assert not note.exists()
    press(page, "Approve")
    expect(page.locator("#transcript")).to_contain_text("Successfully wrote")
    expect(page.locator("#status")).to_have_text("Running")
    may_end.set()
    expect(page.locator("#status")).to_have_text("Succeeded")
    assert note.read_text() == MARKUP

    for _ in ("as it arrived", "as it loads"):
        expect(page.locator("#result strong")).to_have_text("Watered.")
        expect(page.locator("#result")).to_contain_text(MARKUP)
        assert page.locator("main script, main img").count() == 0
        assert page.title() == "Plants · rota"
        page.reload()

    page.get_by_label("Reply").fill("And the fern?")
    page.keyboard.press("Control+Enter")
    expect(page.locator("#result")).to_contain_text("The fern too.")


def test_plans_are_found_paused_edited_and_deleted_by_keyboard(rota, page):
    rota.serve()
    for name in ("Backup", "Bins"):
        rota.json("add", "0 9 29 2 *", "true\ntrue", "--script", "--name", name)

    def use(role, name):
        page.get_by_role(role, name=name, exact=True).press("Enter")

    sign_in(page, rota)
    page.keyboard.type("gp")
    page.wait_for_url("**/plans")
    page.keyboard.type("/bin")
    expect(page.locator("tbody .cover")).to_have_text(["Bins"])
    expect(page.get_by_role("searchbox")).to_be_focused()
    use("button", "Pause Bins")
    expect(page.locator("tbody .tag")).to_have_text(["Paused"])

    before = rota.json("show", "Bins")["plan"]
    use("link", "Bins")
    use("link", "Edit")
    expect(page.get_by_label("Model")).to_be_hidden()
    page.get_by_label("Name").fill("Recycling")
    page.keyboard.press("Enter")
    expect(page.get_by_role("heading", level=1)).to_contain_text("Recycling")
    after = rota.json("show", "Recycling")["plan"]
    assert {key for key in after if after[key] != before[key]} == {"name", "revision", "updated_at"}

    use("button", "Delete plan…")
    use("button", "Delete")
    expect(page.locator("tbody .cover")).to_have_text(["Backup"])
