//! Users' files never change.

use crate::support::*;

/// Writes to the path after the `=` of its argument, and prints `hello` if that worked.
const WRITER: &str = r#"int main(int count, char **args) {
    FILE *file = fopen(strchr(args[1], '=') + 1, "w");
    if (!file) { perror("cannot write"); return 1; }
    fputs("changed", file); fclose(file); puts("hello"); return 0; }"#;

fn with_writer() -> Folder {
    let folder = Folder::new();
    folder.case("s/a", hello(""), "stdout hello").native("s/native/a", WRITER);
    folder.write("s/own", "mine").write("data/x", "mine");
    folder
}

#[test]
fn a_granted_path_inside_an_argument_leads_to_the_copy() {
    let folder = with_writer();
    let data = folder.path("data").display().to_string();
    folder.record(&format!("check s --dir {data} -- --out={data}/x"), 0);
    assert_eq!(folder.read("data/x"), "mine");
}

#[test]
#[ignore = "needs Linux 6.2 with Landlock"]
fn a_twin_can_write_nowhere_else() {
    let folder = with_writer();
    std::os::unix::fs::symlink(folder.path("s/own"), folder.path("data/link")).unwrap();
    let absolute = folder.path("data/x").display().to_string();
    for (flags, path) in [
        ("", "own"),
        ("", "new"),
        ("", "../data/x"),
        ("", &absolute),
        ("--dir data", "own"),
        ("--dir data", "data/link"),
    ] {
        let record = folder.record(&format!("check s {flags} -- out={path}"), 1);
        record.assert_status("a", "native", "wrong", &["Permission denied"]);
    }
    assert_eq!([folder.read("s/own"), folder.read("data/x")], ["mine"; 2]);
    assert!(!folder.path("s/new").exists());
}

#[test]
fn where_nothing_can_stop_a_twin_its_write_fails_the_case() {
    let folder = with_writer();
    folder.native(
        "without-landlock",
        r#"#include <errno.h>
           #include <linux/filter.h>
           #include <linux/seccomp.h>
           #include <sys/prctl.h>
           enum { CREATE_RULESET = 444 };
           int main(int count, char **args) {
             struct sock_filter steps[] = {
               BPF_STMT(BPF_LD | BPF_W | BPF_ABS, 0), BPF_JUMP(BPF_JMP | BPF_JEQ, CREATE_RULESET, 0, 1),
               BPF_STMT(BPF_RET, SECCOMP_RET_ERRNO | ENOSYS), BPF_STMT(BPF_RET, SECCOMP_RET_ALLOW) };
             struct sock_fprog filter = { 4, steps };
             if (prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) || prctl(PR_SET_SECCOMP, 2, &filter)) return 9;
             return execv(args[1], args + 1);
           }"#,
    );
    let check = |flags| {
        folder
            .shell(&format!("./without-landlock {PROGRAM} check s {flags} && echo passed || true"))
    };
    assert_mentions(&check("--dir data -- out=data/x"), &["passed"]);
    assert_mentions(&check("-- out=own"), &["s/own changed while it ran", "--dir"]);
}

#[test]
#[ignore = "needs the right to mount a file system"]
fn a_full_disk_is_named_and_blesses_nothing() {
    let folder = Folder::new();
    let twin = r#"int main(void) { for (int i = 0; i < 1000000; i++) puts("hello"); return 0; }"#;
    folder.case("s/a", hello(""), "stdout right").native("s/native/a", twin);
    let script =
        format!("mount -t tmpfs -o size=1m none .tmp; TMPDIR=.tmp {PROGRAM} check s --bless");
    let said = folder.write("small.sh", script).shell("! unshare -rm sh -e small.sh");
    assert_mentions(&said, &[".tmp is full", "TMPDIR"]);
    assert_eq!(folder.read("s/a.result"), "stdout right");
}
