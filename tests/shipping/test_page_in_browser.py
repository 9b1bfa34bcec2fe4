"""The acceptance report in Chromium, as the buyer opens and prints it."""

import pytest

from rackwright.shipping.acceptance import accept, write_acceptance
from tests.qual.test_pages_in_browser import MARKUP, PAPER, PHONE
from tests.shipping.test_acceptance import CLEAN, NOW, ORDER, SURVEY, rebooted, soak

pytestmark = pytest.mark.slow


@pytest.mark.parametrize(("media", "width"), [("print", PAPER), ("screen", PHONE)])
def test_nothing_is_cut_off_and_a_name_stays_text(browser, tmp_path, media, width):
    report = soak()
    report.node, report.gpus[0].slot = MARKUP, "PCIE1"
    acceptance = accept(report, rebooted(), SURVEY, CLEAN, ORDER, NOW)
    for part in acceptance.parts:
        part.uuid = part.uuid and "GPU-00000000-0000-0000-0000-000000000000"
    write_acceptance(acceptance, tmp_path)
    page = browser.new_page(viewport={"width": width, "height": 900})
    page.emulate_media(media=media)
    page.goto((tmp_path / "acceptance.html").as_uri())
    assert page.inner_text("h1").startswith(MARKUP)
    assert page.evaluate("document.documentElement.scrollWidth") <= width
    page.close()
