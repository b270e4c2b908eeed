//! Headless Firefox, driven over Marionette: on a loopback socket, each message is a length, a colon and JSON.

use std::io::{BufRead, BufReader, Read, Write};
use std::net::{Ipv4Addr, TcpStream};
use std::path::Path;
use std::process::{Child, Command, Stdio};
use std::{fs, thread, time::Duration};

use serde_json::{Value, json};
use tempfile::TempDir;

use crate::tab::Tab;

/// Any free port, and no way to reach another host.
const SETTINGS: &str = r#"user_pref("marionette.port", 0);
user_pref("network.dns.disabled", true);
user_pref("network.proxy.type", 0);"#;

pub struct Firefox {
    child: Child,
    socket: BufReader<TcpStream>,
    _profile: TempDir,
}

impl Firefox {
    pub fn start() -> Self {
        let profile = TempDir::new().unwrap();
        fs::write(profile.path().join("user.js"), SETTINGS).unwrap();
        // `timeout` ends a test that would hang.
        let mut child = Command::new("sh")
            .args([
                "-c",
                r#"exec timeout 300 "$(command -v firefox-esr || echo firefox)" "$@""#,
                "sh",
            ])
            .args(["--headless", "--marionette", "--no-remote", "--profile"])
            .arg(profile.path())
            .env("HOME", profile.path())
            .stdout(Stdio::null())
            .stderr(Stdio::null())
            .spawn()
            .unwrap();
        let port = loop {
            assert!(
                child.try_wait().unwrap().is_none(),
                "firefox is not installed, or has crashed"
            );
            let text = fs::read_to_string(profile.path().join("MarionetteActivePort"));
            match text.unwrap_or_default().trim().parse() {
                Ok(port) => break port,
                Err(_) => thread::sleep(Duration::from_millis(50)),
            }
        };
        let socket = BufReader::new(TcpStream::connect((Ipv4Addr::LOCALHOST, port)).unwrap());
        let mut browser = Self { child, socket, _profile: profile };
        let _greeting = browser.receive();
        browser.call("WebDriver:NewSession", json!({}));
        browser
    }

    /// Opens a trace and waits until it is drawn.
    pub fn open(&mut self, page: &Path) {
        self.call("WebDriver:Navigate", json!({"url": format!("file://{}", page.display())}));
        self.wait_until_drawn();
    }

    fn send(&mut self, command: &str, parameters: Value) -> std::io::Result<()> {
        let message = json!([0, 1, command, parameters]).to_string();
        self.socket.get_mut().write_all(format!("{}:{message}", message.len()).as_bytes())
    }

    fn receive(&mut self) -> Value {
        let mut length = Vec::new();
        self.socket.read_until(b':', &mut length).unwrap();
        assert!(length.pop().is_some(), "firefox has crashed or hung");
        let mut message = vec![0; str::from_utf8(&length).unwrap().parse().unwrap()];
        self.socket.read_exact(&mut message).unwrap();
        serde_json::from_slice(&message).unwrap()
    }

    fn call(&mut self, command: &str, parameters: Value) -> Value {
        self.send(command, parameters).unwrap();
        let mut reply = self.receive();
        assert!(reply[2].is_null(), "{command}: {reply}");
        reply[3]["value"].take()
    }
}

impl Tab for Firefox {
    fn eval(&mut self, expression: &str) -> Value {
        let script = format!(
            "return new Promise((go) => requestAnimationFrame(go)).then(() => {expression})"
        );
        self.call("WebDriver:ExecuteScript", json!({"script": script, "args": []}))
    }

    fn press(&mut self, key: &str) {
        // These are WebDriver's codes.
        let code = match key {
            "End" => "\u{e010}",
            "ArrowLeft" => "\u{e012}",
            "ArrowRight" => "\u{e014}",
            letter => letter,
        };
        let steps = ["keyDown", "keyUp"].map(|kind| json!({"type": kind, "value": code}));
        let keyboard = json!({"type": "key", "id": "keyboard", "actions": steps});
        self.call("WebDriver:PerformActions", json!({"actions": [keyboard]}));
    }
}

impl Drop for Firefox {
    fn drop(&mut self) {
        let _ = self.send("Marionette:Quit", json!({}));
        let _ = self.child.wait();
    }
}
