//! The JavaScript runtimes, and how each is found and started.

use crate::os;
use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

pub const DEFAULT_FOR_SCRIPTS: &str = "node";

pub struct Description {
    pub name: &'static str,
    /// What has to be installed.
    pub needs: &'static str,
    /// What it is called on `PATH`.
    programs: &'static [&'static str],
    /// How long a new worker runs a core module before it is timed.
    pub warmup_ns: f64,
    pub kind: Kind,
}

pub enum Kind {
    /// Its process becomes the worker.
    Program {
        flags: &'static [&'static str],
        /// They make it compile at a fixed point, and not on another thread at some later time.
        steadying_variables: &'static [(&'static str, &'static str)],
        is_v8: bool,
    },
    /// It gets a command that has its program, a profile folder, and whether to steady its tiers.
    Browser(fn(&mut Command, &Path, bool) -> std::io::Result<()>),
}

pub static ALL: [Description; 4] = [
    Description {
        name: DEFAULT_FOR_SCRIPTS,
        needs: "Node.js 20 or later",
        programs: &["node"],
        warmup_ns: 8e6,
        kind: Kind::Program {
            flags: &[
                // A WASI call that takes the fast path and sets off a collection crashes Node 20 and 22.
                "--no-turbo-fast-api-calls",
                "--no-concurrent-recompilation",
                "--experimental-wasm-modules",
                "--no-warnings",
                "--expose-gc",
            ],
            steadying_variables: &[],
            is_v8: true,
        },
    },
    Description {
        name: "bun",
        needs: "Bun",
        programs: &["bun"],
        // Its tiers cannot be skipped by any setting that all versions know.
        warmup_ns: 1e8,
        kind: Kind::Program {
            // Otherwise it would download any package that is missing.
            flags: &["--no-install"],
            steadying_variables: &[("BUN_JSC_useConcurrentJIT", "0")],
            is_v8: false,
        },
    },
    Description {
        name: "chromium",
        needs: "Chromium or Chrome",
        programs: &[
            "chromium",
            "chromium-browser",
            "google-chrome",
            "google-chrome-stable",
            "chrome",
        ],
        warmup_ns: 8e6,
        kind: Kind::Browser(chromium),
    },
    Description {
        name: "firefox",
        needs: "Firefox 114 or later",
        programs: &["firefox", "firefox-esr"],
        warmup_ns: 8e6,
        kind: Kind::Browser(firefox),
    },
];

impl Description {
    /// Its program, or what to do about the lack of it.
    pub fn find(&self) -> Result<PathBuf, String> {
        let variable = format!("WASMBENCH_{}", self.name.to_uppercase());
        let setting =
            |name: &str| std::env::var_os(name).filter(|own| !own.is_empty()).map(PathBuf::from);
        if let Some(program) = setting(&variable) {
            let absolute = std::path::absolute(&program).ok().filter(|own| own.is_file());
            return absolute.ok_or(format!(
                "{variable} is {}, which is no file; correct or unset it",
                program.display()
            ));
        }
        // GraalWasm's setting.
        if let Some(folder) = setting("NODE_DIR").filter(|_| self.name == DEFAULT_FOR_SCRIPTS) {
            return os::program_in([folder.clone(), folder.join("bin")], "node").ok_or_else(|| {
                format!(
                    "NODE_DIR is {}, which holds no `node`; correct or unset it",
                    folder.display()
                )
            });
        }
        let found = self.programs.iter().find_map(|name| os::on_path(name));
        found.ok_or(format!("put `{}` on PATH, or its path in {variable}", self.programs[0]))
    }
}

fn chromium(command: &mut Command, profile: &Path, is_steadied: bool) -> std::io::Result<()> {
    command.arg(format!("--user-data-dir={}", profile.display())).args([
        "--headless",
        "--no-first-run",
        "--no-proxy-server",
        "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1",
        "--password-store=basic",
        "--use-mock-keychain",
        "--disable-background-networking",
        "--disable-background-timer-throttling",
        "--disable-breakpad",
        "--disable-component-update",
        "--disable-dev-shm-usage",
        "--disable-extensions",
        "--disable-gpu",
        "--disable-quic",
        "--disable-renderer-backgrounding",
        "--disable-sync",
    ]);
    // As `node.mjs` has it for V8 13 and later.
    let tiers = "--js-flags=--no-wasm-lazy-compilation --wasm-sync-tier-up --wasm-tiering-budget=1 \
                 --no-concurrent-recompilation";
    command.args(is_steadied.then_some(tiers));
    // It refuses to start as root otherwise.
    command.args(rustix::process::geteuid().is_root().then_some("--no-sandbox"));
    Ok(())
}

fn firefox(command: &mut Command, profile: &Path, is_steadied: bool) -> std::io::Result<()> {
    let always = [
        ("privacy.reduceTimerPrecision", "false"),
        ("dom.max_script_run_time", "0"),
        ("browser.shell.checkDefaultBrowser", "false"),
        ("browser.aboutwelcome.enabled", "false"),
        ("browser.startup.homepage_override.mstone", "\"ignore\""),
        ("browser.newtabpage.enabled", "false"),
        ("browser.cache.disk.enable", "false"),
        ("datareporting.policy.dataSubmissionEnabled", "false"),
        ("network.captive-portal-service.enabled", "false"),
        ("network.connectivity-service.enabled", "false"),
        ("network.dns.disabled", "true"),
        ("network.proxy.type", "0"),
        // It would wait longer with each connection to a port that has closed.
        ("network.websocket.delay-failed-reconnects", "false"),
    ];
    let steadying = [
        ("javascript.options.wasm_baselinejit", "false"),
        ("javascript.options.ion.offthread_compilation", "false"),
    ];
    let preferences = always.into_iter().chain(steadying.into_iter().filter(|_| is_steadied));
    let lines: String =
        preferences.map(|(name, value)| format!("user_pref({name:?}, {value});\n")).collect();
    fs::write(profile.join("user.js"), lines)?;
    command.args(["--headless", "--no-remote", "--profile"]).arg(profile);
    command.env("MOZ_CRASHREPORTER_DISABLE", "1");
    Ok(())
}
