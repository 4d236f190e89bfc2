"""Uses a page in headless Chromium with mouse and keyboard, by the DevTools protocol on a pipe.

usage: browser.py FILE [click SELECTOR | hover SELECTOR | type TEXT | key NAME | print EXPRESSION |
                        screenshot FILE]...
An exception in the page's script is a failure.
"""

import base64
import json
import subprocess
import sys
import tempfile
from pathlib import Path
from typing import Any

# Chromium reads commands from descriptor 3, and answers on 4. It can resolve no host.
CHROMIUM = """exec chromium --headless --no-sandbox --disable-gpu --disable-dev-shm-usage \
    --disable-background-networking --host-resolver-rules='MAP * ~NOTFOUND' --no-proxy-server \
    --window-size=1280,900 --remote-debugging-pipe --user-data-dir="$0" 3<&0 4>&1 &>/dev/null"""


class Page:
    def __init__(self, browser: "subprocess.Popen[bytes]", path: str) -> None:
        assert browser.stdin and browser.stdout
        self.commands, self.answers = browser.stdin, browser.stdout
        self.session: dict[str, str] = {}
        target = self.call("Target.createTarget", url="about:blank")
        self.session = self.call("Target.attachToTarget", flatten=True, **target)
        self.call("Runtime.enable")
        self.call("Page.enable")
        self.call("Page.navigate", url=Path(path).resolve().as_uri())
        while not self.evaluate("location.protocol == 'file:' && document.readyState == 'complete'"):
            pass

    def receive(self) -> Any:
        text = bytearray()
        while (byte := self.answers.read(1)) != b"\0":
            text += byte or sys.exit("the browser has gone")
        message = json.loads(text)
        if "error" in message or message.get("method") == "Runtime.exceptionThrown":
            sys.exit(str(message))
        return message

    def call(self, method: str, **params: Any) -> Any:
        command = {"id": 1, "method": method, "params": params, **self.session}
        self.commands.write(json.dumps(command).encode() + b"\0")
        self.commands.flush()
        while "id" not in (message := self.receive()):
            pass
        return message["result"]

    def evaluate(self, expression: str) -> Any:
        answer = self.call("Runtime.evaluate", expression=expression, returnByValue=True)
        if "exceptionDetails" in answer:
            sys.exit(str(answer))
        return answer["result"].get("value")

    def mouse(self, selector: str, *events: str) -> None:
        box = self.evaluate(
            f"document.querySelector({json.dumps(selector)}).getBoundingClientRect().toJSON()")
        for event in events:
            self.call("Input.dispatchMouseEvent", type=event, button="left", clickCount=1,
                      x=box["x"] + box["width"] / 2, y=box["y"] + box["height"] / 2)

    def press(self, key: str) -> None:
        self.call("Input.dispatchKeyEvent", type="keyDown", key=key, text=key * (len(key) == 1))
        self.call("Input.dispatchKeyEvent", type="keyUp", key=key)

    def act(self, action: str, argument: str) -> None:
        if action == "click":
            self.mouse(argument, "mousePressed", "mouseReleased")
        elif action == "hover":
            self.mouse(argument, "mouseMoved")
        elif action == "type":
            for character in argument:
                self.press(character)
        elif action == "key":
            self.press(argument)
        elif action == "print":
            print(self.evaluate(argument))
        elif action == "screenshot":
            picture = self.call("Page.captureScreenshot")["data"]
            Path(argument).write_bytes(base64.b64decode(picture))
        else:
            sys.exit(f"no such action: {action}")


def main(path: str, *steps: str) -> None:
    with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as profile:
        # The browser ends when its pipe closes.
        with subprocess.Popen(["bash", "-c", CHROMIUM, profile], stdin=subprocess.PIPE,
                              stdout=subprocess.PIPE) as browser:
            page = Page(browser, path)
            for action, argument in zip(steps[::2], steps[1::2], strict=True):
                page.act(action, argument)


if __name__ == "__main__":
    main(*sys.argv[1:])
