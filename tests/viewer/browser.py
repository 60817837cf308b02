"""Drives headless Chromium. Each line of input is a JSON list of a method's name and arguments, and gets one back."""

import json
import shutil
import sys

from playwright.sync_api import sync_playwright


class Tab:
    def __init__(self, browser, density):
        viewport = {"width": 1600, "height": 900}
        permissions = ["clipboard-read", "clipboard-write"]
        self.page = browser.new_context(
            viewport=viewport, permissions=permissions, device_scale_factor=density
        ).new_page()
        self.seen = {"requests": [], "errors": []}
        self.page.on("request", lambda request: self.seen["requests"].append(request.url))
        self.page.on("pageerror", lambda error: self.seen["errors"].append(str(error)))
        self.page.on("download", lambda download: download.save_as("downloads/" + download.suggested_filename))

    def open(self, address):
        self.page.goto(address)

    def evaluate(self, expression):
        return self.page.evaluate(expression)

    def click(self, x, y):
        self.page.mouse.click(x, y, delay=30)

    def click_button(self, name):
        self.page.get_by_role("button", name=name).click()

    def drag(self, x, y, to_x):
        self.page.mouse.move(x, y)
        self.page.mouse.down()
        self.page.mouse.move(to_x, y, steps=10)
        self.page.mouse.up()

    def wheel(self, x, y, notches):
        self.page.mouse.move(x, y)
        self.page.mouse.wheel(0, -100 * notches)

    def press(self, key):
        self.page.keyboard.press(key)

    def type(self, text):
        self.page.keyboard.type(text)

    def resize(self, width, height):
        self.page.set_viewport_size({"width": width, "height": height})

    def screenshot(self, path):
        self.page.screenshot(path=path)

    def history(self):
        return self.seen


with sync_playwright() as playwright:
    options = [
        "--enable-unsafe-swiftshader",
        "--no-proxy-server",
        "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1",
    ]
    browser = playwright.chromium.launch(executable_path=shutil.which("chromium"), args=options)
    tab = Tab(browser, float(sys.argv[1]))
    for line in sys.stdin:
        method, *arguments = json.loads(line)
        print(json.dumps(getattr(tab, method)(*arguments)), flush=True)
