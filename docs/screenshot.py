"""Makes `report.png`, the first screen of the demo's report. Needs Playwright and Chromium."""

import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

from playwright.sync_api import sync_playwright

PICTURE = Path(__file__).with_name("report.png")
WIDTH = 1000

with tempfile.TemporaryDirectory() as folder, sync_playwright() as playwright:
    subprocess.run([sys.executable, "-m", "recproof", "demo", "--out", folder], check=True)
    browser = playwright.chromium.launch(
        executable_path=shutil.which("chromium"),
        args=["--disable-background-networking", "--disable-lcd-text"],
    )
    page = browser.new_page(viewport={"width": WIDTH, "height": 1000}, device_scale_factor=1.75)
    page.goto(Path(folder, "report.html").as_uri())
    height = page.locator("section").first.bounding_box()["y"]
    page.screenshot(path=PICTURE, clip={"x": 0, "y": 0, "width": WIDTH, "height": height})
print(f"{PICTURE}: {PICTURE.stat().st_size / 1000:.0f} kB")
