"""Chromium, and a server that signs people in through a real OpenID provider."""

import os
from contextlib import contextmanager
from pathlib import Path
from urllib.parse import urlsplit

from playwright.sync_api import sync_playwright

from tests.terraform.servers.process import free_ports, is_listening, running, tool

STAY_HERE = [
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-sync",
    "--disable-quic",
    "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1",
]
LOOKS = {
    "light": ("light", {"width": 1280, "height": 800}),
    "dark": ("dark", {"width": 1280, "height": 800}),
    "phone": ("light", {"width": 390, "height": 844}),
}


class Browser:
    def __init__(self, chromium):
        self.chromium, self.complaints = chromium, []

    def window(self, url):
        """It shares no cookie with the others."""
        page = self.chromium.new_context(base_url=url, viewport=LOOKS["light"][1]).new_page()
        page.set_default_timeout(60_000)
        page.on("request", lambda sent: urlsplit(sent.url).hostname == "127.0.0.1" or self.complaints.append(sent.url))
        page.on("pageerror", self.complaints.append)
        page.on("console", lambda said: "Content Security Policy" in said.text and self.complaints.append(said.text))
        return page

    def with_token(self, caller):
        page = self.window(caller.url)
        page.goto("/")
        page.get_by_label("Access token").fill(caller.token)
        page.get_by_role("button", name="Sign in with a token").click()
        page.get_by_role("button", name="Sign out").wait_for()
        return page

    def as_person(self, server, account, path="/"):
        page = self.window(server.url)
        page.goto(path)
        page.get_by_role("link", name="Continue with single sign-on").click()
        page.get_by_label("Account").fill(account)
        page.keyboard.press("Enter")
        page.wait_for_url(f"{server.url}/**")
        return page


@contextmanager
def browsing():
    with sync_playwright() as playwright:
        browser = Browser(playwright.chromium.launch(executable_path=tool("chromium/chromium"), args=STAY_HERE))
        yield browser
        assert browser.complaints == []


def look_at(page, name):
    """No look may scroll sideways. With SCREENSHOTS set to a folder, each is saved there."""
    for look, (scheme, size) in reversed(LOOKS.items()):
        page.emulate_media(color_scheme=scheme)
        page.set_viewport_size(size)
        assert page.evaluate("document.documentElement.scrollWidth") <= size["width"], (name, look)
        if "SCREENSHOTS" in os.environ:
            page.screenshot(path=Path(os.environ["SCREENSHOTS"], f"{name}-{look}.png"), full_page=True)


@contextmanager
def with_provider(server):
    port, server.port = free_ports(2)
    server.flags += ["--oidc-issuer", f"http://127.0.0.1:{port}", "--oidc-client-id", "purlin"]
    server.own_env["PURLIN_OIDC_CLIENT_SECRET"] = "s3cr3t-of-client"
    script, url = Path(__file__).with_name("identity_provider.mjs"), f"http://127.0.0.1:{server.port}"
    command = [tool("node/bin/node"), script, str(port), url]
    with running(command, server.folder / "provider.log", lambda: is_listening(port)), server.running():
        yield server
