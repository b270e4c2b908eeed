//! QEMU's machine protocol, QMP: commands to a running QEMU, and its answers.

use std::{
    io::{BufRead, BufReader, Read, Write},
    os::unix::net::UnixStream,
    process::Command,
    sync::Mutex,
    time::Duration,
};

use anyhow::{Context, Result, bail};
use serde_json::{Value, json};

/// How long QEMU may take over an answer.
const PATIENCE: Duration = Duration::from_secs(5);

/// The socket has no name, so no one else can reach it.
pub struct Monitor(Mutex<Session>);

struct Session {
    socket: BufReader<UnixStream>,
    /// It tells an answer from those to earlier commands, which nobody may have waited for.
    last_id: u64,
}

pub fn attach_monitor(qemu: &mut Command) -> Result<Monitor> {
    let (mut ours, theirs) = UnixStream::pair()?;
    super::attach_socket(qemu, "id=monitor", theirs.into());
    qemu.args(["-qmp", "chardev:monitor"]);
    ours.set_read_timeout(Some(PATIENCE))?;
    ours.write_all(br#"{"execute":"qmp_capabilities"}"#)?;
    Ok(Monitor(Mutex::new(Session { socket: BufReader::new(ours), last_id: 0 })))
}

impl Session {
    fn send(&mut self, command: &str, arguments: Value) -> Result<()> {
        self.last_id += 1;
        let request = json!({"execute": command, "arguments": arguments, "id": self.last_id});
        Ok(self.socket.get_ref().write_all(request.to_string().as_bytes())?)
    }
}

impl Monitor {
    /// Gives a command, and does not wait for it. It comes to nothing if QEMU has ended.
    pub fn tell(&self, command: &str) {
        let _ = self.0.lock().expect("no holder panics").send(command, json!({}));
    }

    /// What a command of QEMU's monitor for people prints.
    pub fn ask(&self, line: &str) -> Result<String> {
        let mut session = self.0.lock().expect("no holder panics");
        session.send("human-monitor-command", json!({"command-line": line}))?;
        let id = session.last_id;
        for message in session.socket.by_ref().lines() {
            let message: Value = serde_json::from_str(&message?)?;
            if message["id"] == id {
                let answer = message["return"].as_str().map(Into::into);
                return answer.with_context(|| format!("QEMU says {}", message["error"]));
            }
        }
        bail!("QEMU has ended")
    }
}
