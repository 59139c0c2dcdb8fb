import json

import pytest
from browser import open_chromium


@pytest.fixture(scope="session")
def chromium():
    with open_chromium(logging=True) or pytest.skip("needs chromium and chromedriver on the PATH") as browser:
        yield browser


@pytest.fixture
def browse(chromium):
    """Open a file or an address on a screen of some width. Gives the console's messages and the requests."""

    def visit(path, width=1280):
        screen = {"width": width, "height": 900, "deviceScaleFactor": 1, "mobile": False}
        chromium.execute_cdp_cmd("Emulation.setDeviceMetricsOverride", screen)
        chromium.get("about:blank")
        for log in ("browser", "performance"):
            chromium.get_log(log)
        chromium.get(path if isinstance(path, str) else path.as_uri())
        events = [json.loads(each["message"])["message"] for each in chromium.get_log("performance")]
        urls = [
            each["params"]["request"]["url"]
            for each in events
            if each["method"] == "Network.requestWillBeSent"
        ]
        messages = [each["message"] for each in chromium.get_log("browser")]
        return messages, [url for url in urls if not url.startswith("data:")]

    return visit
