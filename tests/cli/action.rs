//! The scripts of the GitHub action, on a release and a repository in a folder.

use crate::support::*;

const SCRIPTS: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/action");

#[test]
#[ignore = "needs curl, shasum and git"]
fn the_action_installs_a_release_and_gates_a_shallow_clone() {
    let folder = Folder::new();
    let commit = "git add .; git -c user.name=a -c user.email=a@example.com commit -qm a";
    folder.case("origin/my suite/a", spinning(100), "1");
    folder.shell(&format!("cd origin; git init -qb main; {commit}; git checkout -qb feature"));
    folder.write("origin/my suite/a.wat", spinning(900));
    folder.write("bin/wasmbench", format!("#!/bin/sh\nexec '{PROGRAM}' \"$@\"\n"));
    folder.shell(&format!(
        "(cd origin; {commit}); git clone -q --depth 1 -b feature \"file://$PWD/origin\" clone
         chmod +x bin/wasmbench; mkdir -p download/v1.2.3; cd download/v1.2.3
         for own in linux-x86_64 linux-aarch64 macos-aarch64; do tar -C ../.. -czf wasmbench-$own.tar.gz bin; done
         shasum -a 256 *.tar.gz >SHA256SUMS"
    ));
    let install = format!(
        "RELEASES=file://$PWD ACTION_REF=v1.2.3 RUNNER_TEMP=$PWD GITHUB_PATH=$PWD/path '{SCRIPTS}/install'"
    );
    let said = folder.shell(&format!(
        "{install}
         export PATH=$(cat path):$PATH GITHUB_ACTIONS=true GITHUB_STEP_SUMMARY=$PWD/summary.md; cd clone
         BASE=main SUITE='my suite' ARGS='--metric fuel --iterations 4 --output \"../$(b) c.json\"' '{SCRIPTS}/compare' || echo \"exit $?\""
    ));
    assert_mentions(&said, &["exit 3"]);
    assert_mentions(&folder.read("summary.md"), &["a: fuel on wasmtime is worse"]);
    assert!(folder.path("$(b) c.json").exists());

    folder.shell("for own in download/*/*.gz; do echo >>$own; done");
    assert_mentions(
        &folder.shell(&format!("{install} 2>&1 || echo refused")),
        &["FAILED", "refused"],
    );
}

#[test]
fn a_merge_is_held_against_its_first_parent_and_a_snapshot_needs_no_base() {
    let folder = Folder::new();
    let git = "git -c user.name=a -c user.email=a@example.com";
    folder.case("a", spinning(100), "1");
    folder.shell(&format!(
        "git init -qb main; git add a.*; {git} commit -qm a; git tag stale
         git checkout -qb topic; {git} commit -q --allow-empty -m words; git checkout -q main"
    ));
    folder
        .write("a.wat", spinning(900))
        .shell(&format!("{git} commit -qam more; {git} merge -q --no-ff -m merge topic"));
    let exit_code = |variables: &str| {
        let path = format!("PATH=$(dirname '{PROGRAM}'):$PATH");
        let event =
            "EVENT_BASE=stale EVENT_HEAD=$(git rev-parse topic) SUITE=. ARGS='--metric fuel' BASE=";
        folder.shell(&format!(
            "{path} {event} {variables} '{SCRIPTS}/compare' >&2 && echo 0 || echo $?"
        ))
    };
    assert_eq!(
        ["", "BASE=stale", "MODE=snapshot", "MODE=other"].map(exit_code).concat(),
        "0\n3\n2\n2\n"
    );
    folder.record("snapshot .", 0);
    assert_eq!(exit_code("MODE=snapshot"), "0\n");
}
