"""`trialyard ui` in Chromium, against a running job, with a user's rights."""

import http.client
import re
from urllib.parse import urlsplit

import psutil
from playwright.sync_api import expect

from tests.cli import manifests
from tests.cli.browser import chromium, drag, watched_page
from tests.cli.commands import Terminal
from tests.harness import wait_for

SECRET = "s3cr3t-of-the-team"
LINK = '<a href="https://example.invalid">x</a>'
# Trial 0 fails until it is mended, and 3 waits at its first step while the gate is there.
PROGRAM = """
echo "key $KEY for $2"; echo "step=1 score=$1"
if [ $1 = 1 ] && [ ! -e $DIR/mended ]; then echo "refused $KEY"; exit 3; fi
while [ $1 = 4 ] && [ -e $DIR/gate ]; do sleep 0.1; done
echo "step=2 score=${1}0"
"""


def check_guards(address):
    url = urlsplit(address)

    def ask(path, method="GET", **headers):
        connection = http.client.HTTPConnection(url.netloc, timeout=60)
        connection.request(method, path, headers=headers)
        with connection.getresponse() as response:
            assert "default-src 'none'; script-src 'self';" in response.headers["Content-Security-Policy"]
            assert SECRET not in response.read().decode()
            return response.status

    own, suspend = f"http://{url.netloc}", f"{url.path}api/jobs/live/suspend"
    for path in ("", "main.js", "api/jobs", "api/jobs/live"):
        assert ask(url.path + path) == ask(url.path + path, Host=f"localhost:{url.port}") == 200
        assert ask(f"/{path}") == ask(f"/{'x' * 32}/{path}") == ask(f"/%C3%A9/{path}") == 403
        assert ask(url.path + path, Host=f"elsewhere.example:{url.port}") == 403
        assert ask(url.path + path, Origin="http://elsewhere.example") == 403
    assert ask(suspend, "POST") == ask(suspend, "POST", Origin="null") == 403
    assert ask(suspend, "POST", Origin="http://127.0.0.1:1") == 403
    assert ask("/api/jobs/live/suspend", "POST", Origin=own) == 403
    assert ask(suspend) == 405
    assert ask(f"{url.path}..%2Fserver.py") == 404
    assert ask(f"{url.path}api/jobs/live?query=nonsense") == 400


def test_a_running_job_in_the_browser(cluster, tmp_path):
    cluster.add_nodes(1, cpu=4)
    cluster.start_operator(forked=True)
    (tmp_path / "gate").touch()
    env = [{"name": "KEY", "value": SECRET}, {"name": "DIR", "value": str(tmp_path)}]
    template = manifests.template("sh", "-c", PROGRAM, "sh", "${params.size}", "${params.note}", env=env)
    parameters = [
        {"name": "size", "type": "int", "min": 1, "max": 4},
        {"name": "note", "type": "choice", "values": [manifests.HOSTILE]},
        {"name": "link", "type": "choice", "values": [LINK]},
    ]
    grid = {"parameters": parameters, "search": {"algorithm": "grid"}, "maxTrials": 4}
    cluster.apply(manifests.job("live", template, **grid))
    cluster.apply(manifests.job("huge", template | {"bundles": [{"cpu": 64}]}, **grid))

    with Terminal("ui", "--kubeconfig", cluster.user_kubeconfig()) as ui, chromium() as browser:
        address = wait_for(lambda: re.search(r"(http://\S+)\n", ui.text))[1]
        listening = [each for each in psutil.Process(ui.process.pid).net_connections() if not each.raddr]
        assert [each.laddr.ip for each in listening] == ["127.0.0.1"]
        expect.set_options(timeout=90_000)
        with watched_page(browser, address) as page:
            page.set_default_timeout(90_000)
            page.goto(address, wait_until="commit")
            expect(page.locator("#jobs tr", has_text="huge")).to_contain_text("NeverFits")
            page.get_by_role("link", name="live").click()
            expect(page.locator("#chips button")).to_have_text(["Running 1", "Succeeded 2", "Failed 1"])
            check_guards(address)
            assert not cluster.get("TuningJob", "live")["spec"].get("suspend")
            check_filters(page)
            check_trials(page)
            check_actions(page, cluster, tmp_path)
            assert page.locator("img, svg a").count() == 0


def check_filters(page):
    sizes, ends = page.locator("#table tbody td:nth-child(6)"), page.locator("#curves .trace .point")
    expect(sizes).to_have_text(["3", "2", "4", "1"])
    expect(ends).to_have_count(4 + 1)
    expect(page.locator("#parallel .annotation-text", has_text='<a href="https')).to_have_count(1)
    page.locator("#table").get_by_role("button", name="size").click()
    expect(sizes).to_have_text(["1", "2", "3", "4"])
    page.locator("#parallel").get_by_role("button", name="size").click()
    expect(sizes).to_have_text(["4", "3", "2", "1"])

    drag(page, "#parallel .axis >> nth=0", (0.5, 0.01), (0.5, 0.45))
    expect(sizes).to_have_text(["4", "3"])
    expect(ends).to_have_count(2 + 1)
    page.get_by_role("button", name="part of size").click()
    expect(ends).to_have_count(4 + 1)
    drag(page, "#curves .nsewdrag", (0.8, 0.01), (0.99, 0.25))
    expect(sizes).to_have_text(["3"])
    page.get_by_role("button", name="box on the curves").click()

    page.fill("#where", "sise<3")
    page.press("#where", "Enter")
    expect(page.locator("#refusal")).to_contain_text("did you mean 'size'?")
    page.fill("#where", "size<3")
    page.press("#where", "Enter")
    expect(sizes).to_have_text(["2", "1"])
    page.get_by_role("button", name="size<3").click()
    expect(sizes).to_have_count(4)


def check_trials(page):
    for phase, last_line in (("Running", "step=1 score=4"), ("Failed", "refused $KEY")):
        page.keyboard.press("Escape")
        page.locator("#table tbody tr", has_text=phase).get_by_role("link").click()
        expect(page.locator("#log")).to_contain_text(last_line)
        assert f"key $KEY for {manifests.HOSTILE}" in page.inner_text("#log")
        expect(page.locator("#details")).to_contain_text(LINK)
        assert SECRET not in page.content()


def check_actions(page, cluster, folder):
    header, chips = page.locator("#job header"), page.locator("#chips button")
    (folder / "mended").touch()
    page.locator("#trial").get_by_role("button", name="retry").click()
    page.keyboard.press("Escape")
    expect(chips).to_have_text(["Running 1", "Succeeded 3"])
    header.get_by_role("button", name="suspend").click()
    expect(chips).to_have_text(["Paused 1", "Succeeded 3"])
    header.get_by_role("button", name="resume").click()
    expect(chips).to_have_text(["Running 1", "Succeeded 3"])
    header.get_by_role("button", name="stop").click()
    expect(chips).to_have_text(["Succeeded 3", "Stopped 1"])
    expect(header.locator(".phase")).to_have_text("Succeeded")
    assert cluster.get("TuningJob", "live")["status"]["best"]["value"] == 30
