"""Headless Chromium, driven over its DevTools pipe."""

import base64
import json
import os
import shutil
import subprocess

CHROMIUM = shutil.which("chromium")


class Browser:
    def __init__(self, profile):
        flags = "--headless --disable-gpu --disable-quic --no-first-run --disable-background-networking --disable-sync"
        flags += " --disable-component-update --remote-debugging-pipe" + (" --no-sandbox" if os.geteuid() == 0 else "")
        # It reads commands from descriptor 3, and answers on 4.
        command = ["sh", "-c", 'exec "$@" 3<&0 4>&1 > /dev/null 2>&1', "sh", CHROMIUM, *flags.split()]
        self.process = subprocess.Popen(
            [*command, f"--user-data-dir={profile}"], stdin=subprocess.PIPE, stdout=subprocess.PIPE
        )
        self.events, self.unread, self.sent, self.session = [], b"", 0, {}
        target = self.call("Target.createTarget", url="about:blank")
        self.session = self.call("Target.attachToTarget", flatten=True, **target)
        for domain in ("Page", "Runtime", "Log", "Network"):
            self.call(f"{domain}.enable")
        self.call("Emulation.setDeviceMetricsOverride", width=1200, height=900, deviceScaleFactor=1, mobile=False)

    def receive(self):
        while b"\0" not in self.unread:
            chunk = self.process.stdout.read1()
            if not chunk:
                raise EOFError("Chromium has ended")
            self.unread += chunk
        text, self.unread = self.unread.split(b"\0", 1)
        self.events.append(json.loads(text))
        return self.events[-1]

    def call(self, method, **parameters):
        self.sent += 1
        self.process.stdin.write(
            json.dumps({"id": self.sent, "method": method, "params": parameters, **self.session}).encode() + b"\0"
        )
        self.process.stdin.flush()
        while (answer := self.receive()).get("id") != self.sent:
            pass
        return answer["result"]

    def open(self, path, scheme="light"):
        self.call("Emulation.setEmulatedMedia", features=[{"name": "prefers-color-scheme", "value": scheme}])
        self.events.clear()
        self.call("Page.navigate", url=path.as_uri())
        while not self.seen("Page.loadEventFired"):
            self.receive()

    def seen(self, *methods):
        return [event["params"] for event in self.events if event.get("method") in methods]

    def value(self, expression):
        """Its value after the next drawing."""
        drawn = f"new Promise((done) => requestAnimationFrame(() => setTimeout(done))).then(() => {expression})"
        return self.call("Runtime.evaluate", expression=drawn, returnByValue=True, awaitPromise=True)["result"].get(
            "value"
        )

    def mouse(self, selector, *events):
        element = f"document.querySelector({selector!r})"
        self.value(f"{element}.scrollIntoView({{block: 'center'}})")
        box = self.value(f"{element}.getBoundingClientRect().toJSON()")
        for event in events:
            self.call(
                "Input.dispatchMouseEvent", x=box["x"] + box["width"] / 2, y=box["y"] + box["height"] / 2, **event
            )

    def click(self, selector):
        self.mouse(
            selector, *({"type": kind, "button": "left", "clickCount": 1} for kind in ("mousePressed", "mouseReleased"))
        )

    def screenshot(self, path):
        clip = {"x": 0, "y": 0, "width": 1200, "height": self.value("document.body.scrollHeight"), "scale": 1}
        path.write_bytes(
            base64.b64decode(self.call("Page.captureScreenshot", captureBeyondViewport=True, clip=clip)["data"])
        )

    def close(self):
        self.process.stdin.close()
        self.process.stdout.close()
        self.process.wait()
