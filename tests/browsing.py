"""The viewer's page in Chromium, with a record of every complaint from the browser."""

import io
import os
import re
import shutil
from contextlib import contextmanager
from urllib.parse import urlsplit

import numpy as np
import pytest
from PIL import Image
from playwright import sync_api as api

CHROMIUM = shutil.which("chromium") or shutil.which("chromium-browser")
(expect := api.expect).set_options(timeout=60_000)


class Page:
    def __init__(self, page):
        self.page, self.noises = page, []
        for event in ("console", "pageerror"):
            page.on(event, lambda noise: self.noises.append(noise))
        page.on("dialog", lambda dialog: (self.noises.append(dialog.message), dialog.dismiss()))
        page.on("request", lambda asked: urlsplit(asked.url).hostname == "127.0.0.1" or self.noises.append(asked.url))

    def __getattr__(self, name):
        return getattr(self.page, name)

    def open(self, image, x, y, width, rest="overlay=", tab="Patient"):
        self.evaluate("link => location.hash = link", f"image={image}&x={x}&y={y}&width={width}&{rest}")
        self.wait_for_url(re.compile(rf"#patient=.*&x={x}\.0&y={y}\.0&width={width}\.0"), wait_until="commit")
        self.centre, self.width_um = np.array([x, y]), width
        self.get_by_role("tab", name=tab).click()

    def press(self, name):
        self.get_by_role("button", name=name, exact=True).click()

    def on_screen(self, *um):
        box = self.locator("#slide").bounding_box()
        middle = box["x"] + box["width"] / 2, box["y"] + box["height"] / 2
        return (middle + (um - self.centre) * box["width"] / self.width_um).tolist()

    def drag(self, first, *others):
        self.mouse.move(*self.on_screen(*first))
        self.mouse.down()
        for point in others:
            self.mouse.move(*self.on_screen(*point))
        self.mouse.up()

    def around(self, x, y, half_px=1):
        left, top = np.round(self.on_screen(x, y)) - half_px
        clip = {"x": left, "y": top, "width": 2 * half_px, "height": 2 * half_px}
        return np.asarray(Image.open(io.BytesIO(self.screenshot(clip=clip))).convert("RGB"), float)

    def shows(self, x, y, expected, within=8, half_px=1):
        for _ in range(100):
            if np.abs((found := self.around(x, y, half_px)) - expected).mean() <= within:
                return
            self.wait_for_timeout(300)
        pytest.fail(f"{found.mean((0, 1))} at {x}, {y}, and not {np.mean(np.reshape(expected, (-1, 3)), axis=0)}")

    def legend(self, title):
        return self.locator("#legends").get_by_label(title, exact=True)

    def opaque(self, title):
        self.legend(title).get_by_role("slider").fill("1")


@contextmanager
def chromium():
    if not CHROMIUM:
        pytest.skip("chromium is not on PATH")
    root = hasattr(os, "geteuid") and os.geteuid() == 0
    with api.sync_playwright() as playwright:
        options = {"args": ["--disable-background-networking"], "chromium_sandbox": not root}
        browser = playwright.chromium.launch(executable_path=CHROMIUM, **options)
        (page := browser.new_page(viewport={"width": 1280, "height": 720})).set_default_timeout(60_000)
        yield Page(page)
        browser.close()
