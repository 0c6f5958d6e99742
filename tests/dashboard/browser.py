"""The dashboard in headless Chromium, which can reach nothing but loopback."""

import contextlib
import shutil

from harness import DEADLINE
from playwright.sync_api import expect, sync_playwright

FLAGS = [
    "--disable-background-networking",
    "--disable-component-update",
    "--no-proxy-server",
    "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1",
]
# Long enough for a busy machine, and short enough for a failure to be reported soon.
PATIENCE_MS = DEADLINE * 200
expect.set_options(timeout=PATIENCE_MS)


def find_chromium():
    return shutil.which("chromium") or shutil.which("chromium-browser")


@contextlib.contextmanager
def launch_chromium():
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=find_chromium(), args=FLAGS)
        yield browser
        browser.close()


class Dashboard:
    """One tab. When it ends, it checks that nothing went wrong in it unnoticed."""

    def __init__(self, browser, cluster, **options):
        self.url = (cluster.state / "dashboard").read_text().strip().rstrip("/") + "/"
        self.requests = []
        self.errors = []
        self.expects_failed_requests = False
        self.page = browser.new_page(**{"viewport": {"width": 1440, "height": 900}} | options)
        self.page.set_default_timeout(PATIENCE_MS)
        self.page.on("request", lambda request: self.requests.append(request.url))
        self.page.on("console", self._note_message)
        self.page.on("pageerror", lambda error: self.errors.append(error.stack))
        self.page.on("dialog", self._note_dialog)

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.page.close()
        assert self.errors == []
        assert [url for url in self.requests if not url.startswith(self.url)] == []

    def _note_message(self, message):
        expected = self.expects_failed_requests and "Failed to load resource" in message.text
        if message.type in ("error", "warning") and not expected:
            self.errors.append(message.text)

    def _note_dialog(self, dialog):
        self.errors.append(f"a script opened a dialog: {dialog.message}")
        dialog.dismiss()

    def open(self, fragment=""):
        self.page.goto(self.url + fragment)
        return self.page

    def wait_for_refresh(self):
        """Until a whole round of requests has been made and shown: the next one has begun."""
        for _ in range(2):
            with self.page.expect_request(f"{self.url}api/runs"):
                pass

    def row(self, run):
        return self.page.locator(f"#runs [data-run={run}]")

    def figure(self, name):
        return self.page.locator(f"[data-figure='{name}'] .value")

    def chart(self, title):
        return self.page.get_by_role("figure", name=title)
