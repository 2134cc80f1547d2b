//! Zip and jar bundles.

use crate::commands::harness;
use crate::support::*;
use std::io::Write;
use zip::write::SimpleFileOptions;

/// An entry whose content starts with `->` is a link.
fn bundle(folder: &Folder, name: &str, entries: &[(&str, &[u8])]) {
    let mut zip = zip::ZipWriter::new(std::fs::File::create(folder.path(name)).unwrap());
    let options = SimpleFileOptions::default().unix_permissions(0o644).large_file(true);
    for (path, content) in entries {
        match content.strip_prefix(b"->") {
            Some(target) => {
                zip.add_symlink(*path, str::from_utf8(target).unwrap(), options).unwrap()
            }
            None => {
                zip.start_file(*path, options).map(|()| zip.write_all(content).unwrap()).unwrap()
            }
        }
    }
    zip.finish().unwrap();
}

#[test]
fn every_common_layout_gives_the_same_names() {
    let folder = Folder::new();
    let module = returning(1);
    for (prefix, separator) in [
        ("bench/", "/"),
        ("suite-1.0/bench/", "/"),
        ("wrapper/", "/"),
        ("./", "/"),
        ("bench\\", "\\"),
    ] {
        let path = |name: &str| format!("{prefix}{}", name.replace('/', separator));
        let entries: [(&str, &[u8]); 7] = [
            (&path("c/micro/a.wat"), module.as_bytes()),
            (&path("c/micro/a.result"), b"int 1"),
            (&path("b.wat"), b"->c/micro/a.wat"),
            (&path("b.result"), b"int 1"),
            (&path("c/._litter.wat"), b""),
            ("__MACOSX/c/x.wasm", b""),
            ("META-INF/MANIFEST.MF", b""),
        ];
        bundle(&folder, "suite.JAR", &entries);
        assert_eq!(folder.record("check suite.JAR", 0).names(), ["b", "c/micro/a"], "{prefix}");
    }
}

#[test]
fn an_index_lists_the_cases_of_its_folder() {
    let folder = Folder::new();
    let module = returning(1);
    let index = b"# cases\r\na\r\n\r\ngone\r\n";
    bundle(
        &folder,
        "s.zip",
        &[
            ("bench/s/wasm_test_index", index),
            ("bench/s/a.wat", module.as_bytes()),
            ("bench/s/a.result", b"1"),
            ("bench/s/helper.wat", b""),
        ],
    );
    let record = folder.record("check s.zip", 1);
    assert_eq!(record.names(), ["s/a", "s/gone"]);
    record.assert_status("s/gone", "wasmtime", "error", &["s.zip/bench/s/gone.wasm"]);
}

#[test]
fn native_code_runs_only_with_trust() {
    let folder = Folder::new();
    let twin = std::fs::read(folder.native("twin", &harness("1")).path("twin")).unwrap();
    bundle(
        &folder,
        "s.zip",
        &[
            ("bench/s/a.wat", returning(1).as_bytes()),
            ("bench/s/a.result", b"1"),
            ("bench/s/native/a", &twin),
        ],
    );
    folder.record("check s.zip", 0).assert_status("s/a", "native", "skipped", &["--trust"]);
    folder.record("check s.zip --trust", 0).assert_status("s/a", "native", "ok", &[]);
    folder.assert_refused("check s.zip --bless", &["cannot write into a bundle"]);
}

#[test]
fn only_what_the_filter_needs_is_extracted() {
    let folder = Folder::new();
    let (module, twin) = (hello(""), "#!/bin/sh\nfind .. -type f | sort | xargs >&2\nexit 1");
    let module = module.as_bytes();
    let entries: [(&str, &[u8]); 7] = [
        ("x/a.wat", module),
        ("x/a.result", b"stdout hello"),
        ("x/native/a", twin.as_bytes()),
        ("x/b.wat", module),
        ("x/b.result", b""),
        ("x/native/b", b""),
        ("y/c.wat", module),
    ];
    bundle(&folder, "s.zip", &entries);
    let record = folder.record("check s.zip --trust --case x/a", 1);
    let message = record.variant("x/a", "native")["message"].as_str().unwrap();
    assert!(message.ends_with("stderr: ../x/a.result ../x/a.wat ../x/native/a"), "{message}");
}

#[test]
fn escapes_bombs_and_damage_are_refused() {
    let folder = Folder::new();
    let module = returning(1);
    for entry in [
        ("../evil", &b""[..]),
        ("/tmp/evil", b""),
        ("a\\..\\..\\evil", b""),
        ("link", b"->../outside"),
        ("link", b"->/etc"),
    ] {
        bundle(&folder, "s.zip", &[("a.wat", module.as_bytes()), entry]);
        folder.assert_refused("check s.zip", &["s.zip", "leaves the bundle"]);
    }
    bundle(&folder, "s.zip", &[("a.wat", module.as_bytes()), ("zeroes", &vec![0; 2 << 20])]);
    folder.assert_refused(
        "check s.zip --max-unpacked 1MiB",
        &["limit of 1.00 MiB", "--limit unpacked=SIZE"],
    );
    folder.write("s.zip", "PK\x03\x04").assert_refused("check s.zip", &["not a zip archive"]);
}

#[test]
fn a_repeated_entry_is_warned_of_and_the_last_counts() {
    let folder = Folder::new();
    let mut zip = zip::ZipWriter::new(std::io::Cursor::new(Vec::new()));
    for (name, content) in [("a.wat", &*returning(1)), ("a.result", "2"), ("Z.result", "1")] {
        zip.start_file(name, zip::write::SimpleFileOptions::default()).unwrap();
        std::io::Write::write_all(&mut zip, content.as_bytes()).unwrap();
    }
    // The writer would refuse the same name twice.
    let bytes = zip.finish().unwrap().into_inner();
    let renamed = regex::bytes::Regex::new(r"Z\.result").unwrap().replace_all(&bytes, b"a.result");
    let ran = folder.write("s.zip", renamed).run("check s.zip");
    assert_mentions(&(ran.stdout + &ran.stderr), &["1 ok", "several entries have one name"]);
}

#[test]
fn a_bundles_manifest_runs_nothing_and_reaches_nowhere_without_trust() {
    let folder = Folder::new();
    let outside = folder.write("secret", "x").path("secret");
    let manifest = format!(
        "paths = ['s']\nbuild = 'cp s/a.wat s/made.wat; echo 3 >s/made.result'\n[engines]\nown = \
         '-O opt-level=0'\n[defaults]\nengine = ['own']\ninvoke = 'f(3)'\n[case.a]\nstdin = {outside:?}"
    );
    let module = br#"(module (func (export "f") (param i32) (result i32) local.get 0))"#;
    let entries: [(&str, &[u8]); 4] = [
        ("wasmbench.toml", manifest.as_bytes()),
        ("s/a.wat", module),
        ("s/a.result", b"3"),
        ("left-out.wat", b"broken"),
    ];
    bundle(&folder, "b.zip", &entries);
    let ran = folder.run("check b.zip");
    assert_mentions(&ran.stderr, &["build, engine, engines, stdin", "--trust"]);
    assert_mentions(&ran.stdout, &["s/a:f", "wasmtime", "1 ok, 0 failed"]);
    let trusted = folder.record("check b.zip --trust", 0);
    assert_eq!(trusted.names(), ["s/a:f", "s/made:f"]);
    trusted.assert_status("s/a:f", "own", "ok", &[]);
}

#[test]
fn a_bundle_carries_its_settings_and_pairs_up_with_its_sources() {
    let folder = Folder::new();
    let read = r#"(import "wasi_snapshot_preview1" "fd_read" (func $read (param i32 i32 i32 i32) (result i32)))"#;
    let echo = r#"(func (export "_start")
        (i32.store (i32.const 0) (i32.const 1024)) (i32.store (i32.const 4) (i32.const 9))
        (drop (call $read (i32.const 0) (i32.const 0) (i32.const 1) (i32.const 8)))
        (call $print (i32.const 1) (i32.const 1024) (i32.load (i32.const 8))))"#;
    folder.case("s/echo", wasi_module(read, "", echo), "stdout far").write("input", "far");
    folder
        .write("s/wasmbench.toml", "[defaults]\nstdin = '../input'\ndirs = ['empty']")
        .shell("mkdir s/empty");
    assert_eq!(folder.run("bundle s -o s.zip --name v1/s").code, 0);
    folder.record("check s.zip", 0).assert_status("v1/s/echo", "wasmtime", "ok", &[]);
    for sides in ["s.zip s", "s s.zip"] {
        assert_eq!(
            folder.record(&format!("compare {sides} --metric fuel"), 0).verdicts("echo"),
            ["same"]
        );
    }
}
