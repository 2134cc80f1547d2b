//! `bisect`, and `--keep`.

use crate::support::*;

const GIT: &str = "git -c user.name=t -c user.email=t@example.com -c commit.gpgsign=false";

/// A commit named and tagged `name`, whose case makes so many turns. With 0 it is broken.
fn commit(folder: &Folder, name: &str, turns: u32) {
    folder.write("s/a.wat", if turns == 0 { "(module".into() } else { spinning(turns) });
    folder.shell(&format!("git add s; {GIT} commit -q --allow-empty -m {name}; git tag {name}"));
}

fn history(turns: &[u32]) -> Folder {
    let folder = Folder::new();
    folder.shell("git init -qb main");
    turns
        .iter()
        .enumerate()
        .for_each(|(index, turns)| commit(&folder, &format!("c{index}"), *turns));
    folder
}

/// By their subjects.
fn suspects(folder: &Folder, flags: &str) -> Vec<String> {
    let record = folder.record(&format!("bisect c0 main s --metric fuel {flags}"), 0);
    assert_eq!(record.verdicts("a"), ["worse"]);
    items(&record.0["bisection"]["suspects"])
        .iter()
        .map(|line| line.as_str().unwrap()[41..].to_owned())
        .collect()
}

#[test]
fn the_commit_is_named_with_its_step_and_the_checkout_is_left_alone() {
    let folder = history(&[1000, 1000, 1001, 0, 1001, 1050, 1050, 1051]);
    folder.write("s/a.wat", "uncommitted");
    let state =
        || folder.shell("git status --porcelain --branch; git worktree list; ls .git; cat s/a.wat");
    let before = state();
    let ran = folder.run("bisect c0 main s --metric fuel");
    assert!(ran.stdout.starts_with("the first commit that is worse is "), "{ran:?}");
    assert_mentions(&ran.stdout, &[" c5\n", "is worse: +4.", "what changed in a"]);
    assert_mentions(&ran.stderr, &["trying ", "skipping "]);
    assert_eq!(state().replace("worktrees\n", ""), before);
    folder.assert_refused("bisect c0 c2 s --metric fuel", &["no case is worse"]);
    folder.assert_refused("bisect c5 c2 s", &["does not descend"]);
    folder.assert_refused("bisect c0 mian s", &["does not know the revision mian"]);
}

#[test]
fn broken_commits_and_a_slide_give_a_range() {
    assert_eq!(suspects(&history(&[1000, 1000, 0, 0, 1100, 1100]), ""), ["c4", "c3", "c2"]);
    assert_eq!(
        suspects(&history(&[1000, 1000, 1000, 1009, 1018, 1027, 1036]), ""),
        ["c5", "c4", "c3"]
    );
    let unbuilt = "--build '! grep -q 1001 s/a.wat'";
    assert_eq!(suspects(&history(&[1000, 1000, 1001, 1100, 1100]), unbuilt), ["c3", "c2"]);
}

#[test]
fn a_change_that_a_merge_brings_is_found_on_its_branch() {
    let folder = history(&[1000, 1000]);
    folder.shell("git checkout -qb side c0");
    [("s1", 1000), ("s2", 1200), ("s3", 1200)]
        .into_iter()
        .for_each(|(name, turns)| commit(&folder, name, turns));
    folder.shell(&format!("git checkout -q main; {GIT} merge -q --no-ff -m merge side"));
    commit(&folder, "last", 1200);
    assert_eq!(suspects(&folder, ""), ["s2"]);
}

#[test]
fn kept_files_are_the_same_for_every_commit() {
    let folder = history(&[1000, 1000, 1100]);
    folder.write("make", "mkdir -p out; cp s/a.wat out");
    let build = "--metric fuel --build 'sh make'";
    folder.assert_refused(&format!("bisect c0 main out {build}"), &["--keep"]);
    let record = folder.record(&format!("bisect c0 main out {build} --keep make"), 0);
    assert_mentions(&record.0["bisection"]["suspects"].to_string(), &[" c2"]);
    folder.write("s/a.wat", spinning(5000)).record("compare --git main s --metric fuel", 3);
    folder.record("compare --git main s --metric fuel --keep s", 0);
    folder.assert_refused("compare --git main s --keep absent", &["absent", "--keep"]);
}

#[test]
fn no_commit_is_measured_with_what_another_has_built() {
    let folder = history(&[1000, 1000, 1000, 1000, 1000, 1000, 1100, 1100, 1100]);
    folder.write(".git/info/exclude", "out");
    let lazy = "--build 'test -d out || cp -r s out'";
    let record = folder.record(&format!("bisect c0 main out --metric fuel {lazy}"), 0);
    assert_mentions(&record.0["bisection"]["suspects"].to_string(), &[" c6"]);
}
