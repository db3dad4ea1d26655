"""The report in Chromium, alone in a folder as when it is sent to someone."""

import os
import shutil

import pytest

CHROMIUM = shutil.which("chromium") or shutil.which("chromium-browser")
pytestmark = [pytest.mark.slow, pytest.mark.skipif(not CHROMIUM, reason="chromium is not on PATH")]


@pytest.fixture(scope="module")
def opened(full, tmp_path_factory):
    """The page, and every request, dialog and complaint that opening it caused."""
    api = pytest.importorskip("playwright.sync_api")
    path = tmp_path_factory.mktemp("sent") / "report.html"
    shutil.copy(full[0] / "report.html", path)
    root = hasattr(os, "geteuid") and os.geteuid() == 0
    with api.sync_playwright() as playwright:
        options = {"args": ["--disable-background-networking"], "chromium_sandbox": not root}
        browser = playwright.chromium.launch(executable_path=CHROMIUM, **options)
        page, noises = browser.new_page(viewport={"width": 1300, "height": 900}, offline=True), []
        for event in ("dialog", "console", "pageerror"):
            page.on(event, lambda noise: noises.append(noise))
        page.on("request", lambda r: r.url.startswith(("data:", path.as_uri())) or noises.append(r.url))
        page.goto(path.as_uri())
        yield page, noises
        browser.close()


def test_it_stands_alone_and_runs_nothing(opened, full, hostile):
    page, noises = opened
    widths = page.evaluate(
        "Promise.all([...document.images].map(i => (i.loading = 'eager', i.decode()).then(() => i.naturalWidth)))"
    )
    assert len(widths) == len(full[1]["figures"]) + 11
    assert min(widths) > 200
    assert (noises, page.locator("script").count(), page.locator("h1").inner_text()) == ([], 0, hostile)
    assert page.evaluate("[...document.links].filter(a => !document.getElementById(a.hash.slice(1))).length") == 0


def test_it_opens_on_the_warning_and_the_summary(opened, full):
    page, _ = opened
    assert page.locator(".banner").bounding_box()["y"] < page.locator("#summary").bounding_box()["y"] < 400
    assert page.locator("#summary b, #summary li").all_inner_texts() == full[1]["findings"]


def test_long_tables_fold(opened):
    table = opened[0].locator("#continuous_effects .table")
    assert table.locator("tbody tr:visible").count() == 24
    table.locator("summary").click()
    assert table.locator("tbody tr:visible").count() == 64


@pytest.mark.parametrize(("media", "width"), [("screen", 420), ("print", 688)])
def test_nothing_runs_off_a_phone_or_a_sheet_of_a4(opened, media, width):
    page, _ = opened
    page.emulate_media(media=media)
    page.set_viewport_size({"width": width, "height": 900})
    assert page.evaluate("document.documentElement.scrollWidth") <= width


def test_it_prints(opened):
    assert 10 < opened[0].pdf(prefer_css_page_size=True).count(b"/Type /Page\n") < 40
