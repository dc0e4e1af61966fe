"""`/docs`, and the manual's example for browsers."""

import re
from pathlib import Path

import pytest
from playwright.sync_api import Error, expect

from tests.page.tab import KEY, PNG, run_in_shell

MANUAL = Path(__file__).parents[2] / "docs/api.md"


@pytest.fixture
def reference(visit):
    page = visit("/docs").page
    expect(page.get_by_role("heading", name="/v1/filled")).to_be_visible()
    return page


def test_every_route_is_described_in_full(reference, server):
    paths = server.client.get("/openapi.json").json()["paths"]

    for path, methods in paths.items():
        for method, route in methods.items():
            heading = reference.get_by_role("heading", name=f"{method.upper()} {path}", exact=True)
            names = reference.locator("section", has=heading).locator("th").all_inner_texts()
            assert {each["name"] for each in route.get("parameters", [])} <= set(names)
            assert set(route["responses"]) <= set(names)
            assert set(route.get("requestBody", {}).get("content", [])) <= set(names)


def test_types_read_as_words(reference):
    text = reference.inner_text("main")

    assert "number, 0 to 1; default 0.5" in text
    assert "png | jpeg | dicom" in text
    assert not any(slip in text for slip in ("undefined", "[object", "`"))


def test_every_link_within_the_page_leads_somewhere(reference):
    targets = reference.locator("a[href^='#']").evaluate_all("all => all.map(a => a.hash)")

    assert "#Problem" in targets
    assert [target for target in set(targets) if reference.locator(target).count() != 1] == []


def test_the_examples_run_with_a_key_that_reading_them_does_not_need(
    visit, guarded_server, tmp_path
):
    examples = visit("/docs", at=guarded_server).page.locator("pre")
    expect(examples.first).to_be_visible()

    for example in examples.all_inner_texts():
        run_in_shell(example, tmp_path, DEGLARE_KEY=KEY)

    assert {path.name for path in tmp_path.iterdir()} == {"sample.png", "mask.png", "process.json"}


def test_the_manuals_fetch_example_works_from_another_origin(browser, server):
    (example,) = re.findall(r"^```js\n(.*?)^```", MANUAL.read_text(), re.DOTALL | re.MULTILINE)
    script = f"""async (bytes) => {{
      const file = new Blob([new Uint8Array(bytes)]);
      {example.replace("http://127.0.0.1:8000", server.url)}
    }}"""
    with browser.new_page() as page:
        page.goto(f"http://localhost:{server.port}/healthz")
        page.evaluate(script, list(PNG))

        expect(page.locator("img")).to_have_js_property("naturalWidth", 96)
        with pytest.raises(Error, match="not an image in a supported format"):
            page.evaluate(script, list(b"Dear colleague"))
