//! Headless Chromium, driven over the DevTools protocol: JSON messages that end in NUL, on pipes.

use std::io::{BufRead, BufReader, Write};
use std::path::Path;
use std::process::{Child, ChildStdin, ChildStdout, Command, Stdio};

use serde_json::{Value, json};
use tempfile::TempDir;

use crate::tab::Tab;

/// Chromium wants its pipes as descriptors 3 and 4. `timeout` ends a test that would hang.
const LAUNCH: &str = r#"exec timeout 300 chromium "$@" 3<&0 4>&1 </dev/null >/dev/null 2>&1"#;

/// One tab. Any exception in its page, and any request beyond the page itself, fails the test.
pub struct Chromium {
    child: Child,
    commands: Option<ChildStdin>,
    replies: BufReader<ChildStdout>,
    session: Value,
    _profile: TempDir,
}

impl Chromium {
    /// Opens a trace and waits until it is drawn.
    pub fn open(page: &Path) -> Self {
        let profile = TempDir::new().unwrap();
        let mut child = Command::new("sh")
            .args(["-c", LAUNCH, "sh", "--headless", "--remote-debugging-pipe"])
            // The sandbox does not start for root, which CI is.
            .args(["--no-sandbox", "--disable-gpu", "--disable-dev-shm-usage"])
            .args(["--disable-background-networking", "--no-proxy-server"])
            .arg("--host-resolver-rules=MAP * ~NOTFOUND")
            .arg(format!("--user-data-dir={}", profile.path().display()))
            .stdin(Stdio::piped())
            .stdout(Stdio::piped())
            .spawn()
            .unwrap();
        let mut browser = Self {
            commands: child.stdin.take(),
            replies: BufReader::new(child.stdout.take().unwrap()),
            child,
            session: Value::Null,
            _profile: profile,
        };
        let target = browser.call("Target.createTarget", json!({"url": "about:blank"}));
        let attach = json!({"targetId": target["targetId"], "flatten": true});
        browser.session = browser.call("Target.attachToTarget", attach)["sessionId"].take();
        for domain in ["Runtime", "Network", "Page"] {
            browser.call(&format!("{domain}.enable"), json!({}));
        }
        browser.resize(1280);
        browser.call("Page.navigate", json!({"url": format!("file://{}", page.display())}));
        browser.wait_until_drawn();
        browser
    }

    pub fn resize(&mut self, width: u32) {
        let screen =
            json!({"width": width, "height": 800, "deviceScaleFactor": 1, "mobile": false});
        self.call("Emulation.setDeviceMetricsOverride", screen);
    }

    fn call(&mut self, method: &str, params: Value) -> Value {
        let mut command = json!({"id": 1, "method": method, "params": params});
        if !self.session.is_null() {
            command["sessionId"] = self.session.clone();
        }
        let commands = self.commands.as_mut().unwrap();
        let sent = commands.write_all(format!("{command}\0").as_bytes());
        loop {
            let mut bytes = Vec::new();
            self.replies.read_until(0, &mut bytes).unwrap();
            assert!(
                sent.is_ok() && bytes.pop().is_some(),
                "chromium is not installed, crashed or hung"
            );
            let mut reply: Value = serde_json::from_slice(&bytes).unwrap();
            assert_ne!(reply["method"], "Runtime.exceptionThrown", "{reply}");
            if reply["method"] == "Network.requestWillBeSent" {
                assert_eq!(reply["params"]["type"], "Document", "{reply}");
            }
            if reply["id"] == 1 {
                assert!(reply["error"].is_null(), "{method}: {reply}");
                return reply["result"].take();
            }
        }
    }

    /// Replaces what a field holds, and presses Enter.
    pub fn enter(&mut self, selector: &str, text: &str) {
        self.eval(&format!(
            "{{ const field = document.querySelector({}); field.focus(); field.select(); }}",
            json!(selector)
        ));
        self.call("Input.insertText", json!({"text": text}));
        self.press("Enter");
    }

    /// The left, top, width and height of an element.
    pub fn bounds(&mut self, selector: &str) -> [f64; 4] {
        let bounds = self.eval(&format!(
            "document.querySelector({}).getBoundingClientRect().toJSON()",
            json!(selector)
        ));
        ["left", "top", "width", "height"].map(|side| bounds[side].as_f64().unwrap())
    }

    pub fn click(&mut self, selector: &str) {
        let [left, top, width, height] = self.bounds(selector);
        let middle = (left + width / 2.0, top + height / 2.0);
        self.drag(middle, middle);
    }

    pub fn drag(&mut self, from: (f64, f64), to: (f64, f64)) {
        self.mouse("mousePressed", from, "left", 0.0);
        self.mouse("mouseMoved", to, "left", 0.0);
        self.mouse("mouseReleased", to, "left", 0.0);
    }

    pub fn hover(&mut self, point: (f64, f64)) {
        self.mouse("mouseMoved", point, "none", 0.0);
    }

    pub fn wheel(&mut self, point: (f64, f64), distance: f64) {
        self.mouse("mouseWheel", point, "none", distance);
    }

    fn mouse(&mut self, kind: &str, (x, y): (f64, f64), button: &str, wheel: f64) {
        let input = json!({
            "type": kind, "x": x, "y": y, "button": button, "clickCount": 1,
            "deltaX": 0, "deltaY": wheel,
        });
        self.call("Input.dispatchMouseEvent", input);
    }
}

impl Tab for Chromium {
    fn eval(&mut self, expression: &str) -> Value {
        let expression = format!("new Promise(requestAnimationFrame).then(() => {expression})");
        let mut reply = self.call(
            "Runtime.evaluate",
            json!({"expression": expression, "awaitPromise": true, "returnByValue": true}),
        );
        assert!(reply["exceptionDetails"].is_null(), "{reply}");
        reply["result"]["value"].take()
    }

    /// `Shift+` may come first.
    fn press(&mut self, key: &str) {
        let (key, modifiers) = key.strip_prefix("Shift+").map_or((key, 0), |key| (key, 8));
        let text = if key == "Enter" { "\r" } else { "" };
        for kind in ["keyDown", "keyUp"] {
            let input = json!({"type": kind, "key": key, "text": text, "modifiers": modifiers});
            self.call("Input.dispatchKeyEvent", input);
        }
    }
}

impl Drop for Chromium {
    fn drop(&mut self) {
        // Chromium exits when its pipe closes.
        self.commands = None;
        let _ = self.child.wait();
    }
}
