//! A headless browser with a private profile, which lives until it is dropped.

use crate::os::{Child, Silence};
use anyhow::{Context, Result, bail};
use std::fs::{self, File};
use std::net::TcpStream;
use std::path::Path;
use std::process::{Command, Stdio};
use std::sync::mpsc::Receiver;
use std::time::Duration;
use tempfile::TempDir;
use tungstenite::WebSocket;

const LONGEST_START: Duration = Duration::from_secs(60);
const LOG: &str = "log";

pub type Configure = fn(&mut Command, &Path, bool) -> std::io::Result<()>;
pub type Socket = WebSocket<TcpStream>;

pub struct Browser {
    /// To its page.
    orders: Socket,
    _process: Child,
    _home: TempDir,
}

pub struct Start<'a> {
    pub program: &'a Path,
    pub configure: Configure,
    pub is_steadied: bool,
    pub scratch: &'a Path,
    pub page: &'a str,
}

impl Browser {
    /// `pages` yields the page's socket, once that has connected.
    pub fn start(start: &Start, pages: &Receiver<Socket>) -> Result<Self> {
        let home = tempfile::tempdir_in(start.scratch)?;
        let mut process = spawn(start, home.path())?;
        let page = |_| Ok(pages.recv_timeout(Duration::from_millis(50)).ok());
        let what = match process.wait_for(Some(LONGEST_START), page) {
            Ok(orders) => return Ok(Self { orders, _process: process, _home: home }),
            Err(Silence::Died(status)) => format!("ended ({status})"),
            Err(_) => "took a minute".into(),
        };
        let log = fs::read_to_string(home.path().join(LOG)).unwrap_or_default();
        let last: Vec<&str> = log.lines().rev().take(4).collect();
        let said: String = last.iter().rev().map(|line| format!("\n{line}")).collect();
        bail!(
            "{} {what} without opening its page. Check that it runs with --headless{said}",
            start.program.display()
        )
    }

    /// The page never speaks, so anything to read is the end of it.
    pub fn is_alive(&self) -> bool {
        let flags = rustix::net::RecvFlags::PEEK | rustix::net::RecvFlags::DONTWAIT;
        rustix::net::recv(self.orders.get_ref(), &mut [0], flags) == Err(rustix::io::Errno::AGAIN)
    }

    /// Starts the Web Worker that is to connect to `socket`, or without an `entry`, ends it.
    pub fn order(&mut self, socket: &str, entry: Option<&str>) -> Result<()> {
        let order = serde_json::json!({ "socket": socket, "entry": entry });
        self.orders.send(order.to_string().into()).context("the browser has ended")
    }
}

fn spawn(start: &Start, home: &Path) -> Result<Child> {
    let (profile, first_page) = (home.join("profile"), home.join("start.html"));
    fs::create_dir(&profile)?;
    // The page's address is a secret, and every user can read a command line.
    fs::write(&first_page, format!("<script>location.replace({:?})</script>", start.page))?;
    let log = File::create(home.join(LOG))?;
    let mut command = Command::new(start.program);
    (start.configure)(&mut command, &profile, start.is_steadied)?;
    command.arg(&first_page).current_dir(home).env("HOME", home);
    for variable in [
        "XDG_CONFIG_HOME",
        "XDG_CACHE_HOME",
        "XDG_DATA_HOME",
        "DISPLAY",
        "DBUS_SESSION_BUS_ADDRESS",
    ] {
        command.env_remove(variable);
    }
    // Chromium puts a socket there, whose path must be short.
    command.env("TMPDIR", ".");
    command.stdin(Stdio::null()).stdout(log.try_clone()?).stderr(log);
    Child::spawn(&mut command).with_context(|| format!("cannot run {}", start.program.display()))
}
