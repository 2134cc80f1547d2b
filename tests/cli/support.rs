//! A folder to put cases in, and the binary to run on it.

use serde_json::Value;
use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

pub const PROGRAM: &str = env!("CARGO_BIN_EXE_wasmbench");
/// A command-line runtime that every machine has.
pub const OWN_RUNTIME: &str = concat!(env!("CARGO_BIN_EXE_wasmbench"), " __wasmtime --flags= --");
/// An import for `wasi_module`.
pub const PATH_OPEN: &str = r#"(import "wasi_snapshot_preview1" "path_open" (func $open (param i32 i32 i32 i32 i32 i64 i64 i32 i32) (result i32)))"#;
/// Enough for an interval, and quick.
pub const BRIEF: &str = "--seconds 0.02";

pub struct Folder(tempfile::TempDir);

#[derive(Debug)]
pub struct Ran {
    pub code: i32,
    pub stdout: String,
    pub stderr: String,
}

pub fn returning(value: i32) -> String {
    format!(r#"(module (func (export "benchmarkRun") (result i32) i32.const {value}))"#)
}

/// A function `$spin` that counts down from its argument.
pub const SPIN: &str = r#"(func $spin (param $n i32)
    (loop $next (br_if $next (local.tee $n (i32.sub (local.get $n) (i32.const 1))))))"#;

pub fn spinning(turns: u32) -> String {
    format!(
        r#"(module {SPIN} (func (export "benchmarkRun") (result i32) (call $spin (i32.const {turns})) i32.const 1))"#
    )
}

/// A module with WASI, `$print(fd, address, length)`, and `data` at address 1024.
pub fn wasi_module(imports: &str, data: &str, rest: &str) -> String {
    format!(
        r#"(module
             (import "wasi_snapshot_preview1" "fd_write" (func $fd_write (param i32 i32 i32 i32) (result i32)))
             (import "wasi_snapshot_preview1" "proc_exit" (func $exit (param i32)))
             {imports}
             (memory (export "memory") 2)
             (data (i32.const 1024) "{data}")
             (func $print (param $fd i32) (param $address i32) (param $length i32)
               (i32.store (i32.const 0) (local.get $address))
               (i32.store (i32.const 4) (local.get $length))
               (drop (call $fd_write (local.get $fd) (i32.const 0) (i32.const 1) (i32.const 8))))
             {rest})"#
    )
}

/// A command that prints `hello` and a newline, and then does `after`.
pub fn hello(after: &str) -> String {
    let print = "(call $print (i32.const 1) (i32.const 1024) (i32.const 6))";
    wasi_module("", "hello\\n", &format!(r#"(func (export "_start") {print} {after})"#))
}

/// C that leaves its process id where `Folder::noted_pid` finds it. A twin can write nowhere else.
pub const NOTE_PID: &str = r#"{ chdir(getenv("TMPDIR")); FILE *f = fopen("new", "w"); fprintf(f, "%d", getpid()); fclose(f); rename("new", "pid"); }"#;

impl Folder {
    pub fn noted_pid(&self) -> Option<i32> {
        let mut entries = walkdir::WalkDir::new(self.path(".tmp")).into_iter().flatten();
        fs::read_to_string(entries.find(|own| own.file_name() == "pid")?.path()).ok()?.parse().ok()
    }

    pub fn new() -> Self {
        let folder = Self(tempfile::tempdir().unwrap());
        fs::create_dir(folder.path(".tmp")).unwrap();
        folder
    }

    pub fn path(&self, name: &str) -> PathBuf {
        self.0.path().join(name)
    }

    pub fn write(&self, name: &str, content: impl AsRef<[u8]>) -> &Self {
        fs::create_dir_all(self.path(name).parent().unwrap()).unwrap();
        fs::write(self.path(name), content).unwrap();
        self
    }

    pub fn read(&self, name: &str) -> String {
        fs::read_to_string(self.path(name)).unwrap()
    }

    pub fn case(&self, stem: &str, wat: impl AsRef<str>, result: &str) -> &Self {
        self.write(&format!("{stem}.wat"), wat.as_ref()).write(&format!("{stem}.result"), result)
    }

    /// Compiles C to `output`: a library if that ends in `.so`, and otherwise an executable.
    pub fn native(&self, output: &str, source: &str) -> &Self {
        let headers = ["stdint", "stdio", "stdlib", "string", "unistd", "pthread"]
            .map(|name| format!("#include <{name}.h>\n"));
        self.write(".twin.c", headers.concat() + source).write(output, "");
        let kind = if output.ends_with(".so") { "-shared -fPIC" } else { "" };
        self.shell(&format!("cc -O1 -w -pthread {kind} .twin.c -o '{output}'"));
        self
    }

    pub fn shell(&self, script: &str) -> String {
        let output =
            Command::new("sh").args(["-ec", script]).current_dir(self.0.path()).output().unwrap();
        assert!(output.status.success(), "{script}: {}", String::from_utf8_lossy(&output.stderr));
        String::from_utf8_lossy(&output.stdout).into_owned()
    }

    pub fn command(&self, arguments: &str) -> Command {
        let mut command = Command::new(PROGRAM);
        command.args(shlex::split(arguments).unwrap()).current_dir(self.0.path());
        for variable in [
            "WASMBENCH_DB",
            "WASMBENCH_TOKEN",
            "GITHUB_REF_NAME",
            "CI_MERGE_REQUEST_REF_PATH",
            "CI_COMMIT_REF_NAME",
        ] {
            command.env_remove(variable);
        }
        command
            .env("TMPDIR", self.path(".tmp"))
            .env_remove("RUST_BACKTRACE")
            .env_remove("GITHUB_ACTIONS")
            .env_remove("NO_COLOR")
            .env_remove("CLICOLOR_FORCE");
        command
    }

    /// Every run must also clean up after itself.
    pub fn run_command(&self, command: &mut Command) -> Ran {
        let output = command.output().unwrap();
        let [stdout, stderr] =
            [output.stdout, output.stderr].map(|bytes| String::from_utf8(bytes).unwrap());
        assert_eq!(self.path(".tmp").read_dir().unwrap().count(), 0, "temporary files were left");
        assert!(!stderr.contains("RUST_BACKTRACE"), "{stderr}");
        Ran { code: output.status.code().unwrap(), stdout, stderr }
    }

    pub fn run(&self, arguments: &str) -> Ran {
        self.run_command(&mut self.command(arguments))
    }

    /// The record of a command that must end with `code`.
    #[track_caller]
    pub fn record(&self, arguments: &str, code: i32) -> Record {
        let (command, rest) = arguments.split_once(' ').unwrap();
        let ran = self.run(&format!("{command} --format json {rest}"));
        assert_eq!(ran.code, code, "{arguments}: {}", ran.stderr);
        Record(serde_json::from_str(&ran.stdout).unwrap())
    }

    #[track_caller]
    pub fn assert_refused(&self, arguments: &str, fragments: &[&str]) {
        let ran = self.run(arguments);
        assert_eq!(ran.code, 2, "{arguments}: {ran:?}");
        assert_mentions(&ran.stderr, fragments);
    }
}

pub struct Record(pub Value);

impl Record {
    pub fn names(&self) -> Vec<&str> {
        items(&self.0["cases"]).iter().map(|case| case["name"].as_str().unwrap()).collect()
    }

    #[track_caller]
    pub fn case(&self, name: &str) -> &Value {
        let case = items(&self.0["cases"]).iter().find(|case| case["name"] == name);
        case.unwrap_or_else(|| panic!("no case {name} in {:?}", self.names()))
    }

    /// `role` is an engine, or in `compare` a side.
    #[track_caller]
    pub fn variant(&self, name: &str, role: &str) -> &Value {
        let variants = items(&self.case(name)["variants"]);
        variants
            .iter()
            .find(|variant| variant["engine"] == role || variant["side"] == role)
            .unwrap()
    }

    #[track_caller]
    pub fn assert_status(&self, name: &str, role: &str, status: &str, fragments: &[&str]) {
        let variant = self.variant(name, role);
        assert_eq!(variant["status"], status, "{name} on {role}: {}", variant["message"]);
        assert_mentions(variant["message"].as_str().unwrap_or_default(), fragments);
        assert!(status == "ok" || variant.get("time").is_none(), "{name} failed but has a time");
    }

    pub fn warnings(&self, name: &str, role: &str) -> String {
        self.variant(name, role)["warnings"].to_string()
    }

    pub fn verdicts(&self, name: &str) -> Vec<&str> {
        items(&self.case(name)["comparisons"])
            .iter()
            .map(|comparison| comparison["verdict"].as_str().unwrap_or("none"))
            .collect()
    }
}

#[track_caller]
pub fn items(value: &Value) -> &[Value] {
    value.as_array().unwrap()
}

#[track_caller]
pub fn number(value: &Value) -> f64 {
    value.as_f64().unwrap()
}

#[track_caller]
pub fn assert_mentions(text: &str, fragments: &[&str]) {
    for fragment in fragments {
        assert!(text.contains(fragment), "`{fragment}` is not in:\n{text}");
    }
}

pub fn fixture(name: &str) -> Vec<u8> {
    fs::read(Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/fixtures").join(name)).unwrap()
}
