"""The report, in a real browser."""

import os
import shutil

import numpy as np
import pandas as pd
import pytest
from playwright.sync_api import sync_playwright

import lecam

COLUMN = '<img src=x onerror="window.hit=1">'
LABEL = "</td><script>window.hit=1</script>"
QUIET = ["--disable-background-networking", "--disable-component-update", "--disable-sync", "--disable-quic"]


@pytest.fixture(scope="module")
def show():
    """Open a report, and give the page and the addresses that it asked for."""
    chromium = os.environ.get("LECAM_CHROMIUM") or shutil.which("chromium")
    if not chromium and not os.environ.get("CI"):
        pytest.skip("needs chromium on the PATH, or LECAM_CHROMIUM")
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=chromium, args=QUIET)

        def open_page(path):
            page, requests = browser.new_page(viewport={"width": 1000, "height": 800}), []
            page.on("request", lambda request: requests.append(request.url))
            page.goto(path.as_uri())
            return page, requests

        yield open_page
        browser.close()


def test_markup_stays_text(show, source, target, tmp_path):
    source, target = (
        frame.rename(columns={"b": COLUMN, "y": "<b>{{ 7*7 }}"})
        .replace("ant", LABEL)
        .assign(kind=np.resize(['"><svg onload=alert(1)>', "&amp;"], 1200))
        for frame in (source, target)
    )
    result = lecam.transfer(source, target, "<b>{{ 7*7 }}", learner="linear", output=tmp_path / "out")
    page, requests = show(tmp_path / "out" / "report.html")
    assert page.evaluate("window.hit") is None
    assert page.locator("img, script, svg[onload]").count() == 0
    assert len(requests) == 1
    assert COLUMN in page.inner_text("#columns")
    assert LABEL in page.inner_text("#classes")
    assert "&amp;" in page.inner_text("#overlays")
    assert "<b>{{ 7*7 }}" in page.inner_text("footer")
    assert page.inner_text("body").startswith("Deploy")
    assert f"{1 - result.risk.estimate:.1%}" in page.inner_text("#scores")
    assert page.locator("#overlays path").count() == 3 * 5
    assert page.evaluate("document.documentElement.scrollWidth") <= 1000


def test_a_refusal_shows_no_estimate_and_its_unrun_checks(show, source, target, transfer, tmp_path):
    transfer(source, target, kernel="noise", output=tmp_path / "out")
    page, _ = show(tmp_path / "out" / "report.html")
    assert page.inner_text("h1") == "Refuse"
    assert page.inner_text("#scores").count("unknown") == 2
    assert page.locator("rect.after").count() == 0
    assert page.locator(".status.not_run").count() >= 4
    assert "Do not rely" in page.inner_text("#columns")


def test_the_page_stays_small_for_wide_tables_with_long_names(transfer):
    rng = np.random.default_rng(0)
    source, target = (pd.DataFrame(rng.normal(k, 1, size=(150, 1200))).add_suffix("<" * 2000) for k in (0, 5))
    result = transfer(source.assign(y=np.resize(["<" * 5000, "b"], 150)), target)
    assert len(result.report().encode()) < 300_000
