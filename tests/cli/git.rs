//! `compare --git`.

use crate::support::*;

const COMMIT: &str = "git add -A; git -c user.name=t -c user.email=t@example.com -c \
                      commit.gpgsign=false commit -qm c";
const BUILD: &str =
    "--build 'mkdir -p out && cp a.txt out/a.wat && echo 1 > out/a.result && echo built'";

/// Branch `work` left `main` at 1,000 turns; `main` then went on to 9,000.
fn repository() -> Folder {
    let folder = Folder::new();
    folder.write(".gitignore", "out\n.tmp\nclone\n").write("a.txt", spinning(1000));
    folder.shell(&format!("git init -qb main; {COMMIT}; git branch work"));
    folder.write("a.txt", spinning(9000)).shell(&format!("{COMMIT}; git checkout -q work"));
    folder
}

#[test]
fn the_merge_base_is_built_aside_and_compared_with_the_working_tree() {
    let folder = repository();
    folder.write("a.txt", spinning(2000));
    let state = || {
        folder
            .shell("git status --porcelain --branch; git worktree list; git stash list; cat a.txt")
    };
    let before = state();
    let record = folder.record(&format!("compare --git main {BUILD} out --metric fuel"), 3);
    assert!((number(&record.case("a")["comparisons"][0]["ratio"]) - 2.0).abs() < 0.01);
    let [head, base] = items(&record.0["commits"]) else { panic!("two commits") };
    assert_eq!(base["hash"], folder.shell("git rev-parse work").trim());
    assert_eq!(head["dirty"], true);
    folder.assert_refused("compare --git main out", &["--build COMMAND"]);
    let broken_base = "compare --git main --build 'grep -q 2000 a.txt' out";
    let record = folder.record(broken_base, 0);
    assert_mentions(
        &record.0["warnings"].to_string(),
        &["on the base side", "failed", "nothing was compared"],
    );
    record.assert_status("a", "head", "ok", &[]);
    folder.record(&format!("{broken_base} --strict"), 3);
    assert_eq!(state(), before);
}

#[test]
fn a_shallow_clone_is_told_a_fetch_that_works() {
    let folder = repository();
    folder
        .write("note", "")
        .shell(&format!("{COMMIT}; git clone -q --depth 1 \"file://$PWD\" clone"));
    let compare = || {
        let mut command =
            folder.command(&format!("compare --git origin/main {BUILD} out --metric fuel"));
        folder.run_command(command.current_dir(folder.path("clone")))
    };
    let refused = compare();
    assert_eq!(refused.code, 2);
    folder.shell(&format!(
        "cd clone; {}",
        refused.stderr.lines().find(|line| line.contains("git fetch --unshallow")).unwrap()
    ));
    assert_mentions(&compare().stdout, &["1 same"]);
}

#[test]
fn the_base_gets_submodules_offline_and_leaves_the_configuration_alone() {
    let folder = repository();
    let git = "git -c protocol.file.allow=always";
    folder.write("clone/a.txt", spinning(1000)).shell(&format!(
        "(cd clone; git init -q; {COMMIT}); {git} submodule -q add \"$PWD/clone\" inner; {COMMIT}
         rm -rf clone; git config --remove-section submodule.inner"
    ));
    folder.write("inner/a.txt", spinning(2000)).shell(&format!("cd inner; {COMMIT}"));
    let before = folder.read(".git/config");
    let build = BUILD.replace("cp a.txt", "cp inner/a.txt");
    let record = folder.record(&format!("compare --git HEAD {build} out --metric fuel"), 3);
    assert!((number(&record.case("a")["comparisons"][0]["ratio"]) - 2.0).abs() < 0.01);
    assert_eq!(folder.read(".git/config"), before);
}

#[test]
fn the_base_sees_the_cargo_settings_that_no_commit_holds() {
    let folder = Folder::new();
    folder.write(".cargo/config.toml", "above").write("up/repo/.cargo/config.toml", "ignored");
    folder.write("up/repo/.gitignore", ".cargo").case("up/repo/a", returning(1), "1");
    folder.shell(&format!("cd up/repo; git init -q; {COMMIT}"));
    let build = "grep above ../../.cargo/config.toml && grep ignored .cargo/config.toml";
    let mut command = folder.command(&format!("compare --git HEAD --build '{build}' . --strict"));
    let ran = folder.run_command(command.current_dir(folder.path("up/repo")));
    assert_eq!(ran.code, 0, "{ran:?}");
}

#[test]
#[ignore = "needs git, Node.js and npm"]
fn the_base_gets_its_own_workspace_packages_and_its_own_dependencies() {
    let folder = Folder::new();
    let work = |turns: u32| {
        format!(
            "export function work() {{ let sum = 0; for (let i = 0; i < {turns}; i++) sum += i; return 1; }}"
        )
    };
    for (name, turns) in [("packages/lib", 100), ("old", 100), ("new", 400)] {
        let manifest = format!(
            r#"{{"name": "{}", "version": "1.0.{turns}", "type": "module"}}"#,
            if name == "packages/lib" { "lib" } else { "dep" }
        );
        folder
            .write(&format!("{name}/package.json"), manifest)
            .write(&format!("{name}/index.js"), work(turns));
    }
    let script = "import * as lib from 'lib'; import * as dep from 'dep'; export const bench_lib = () => lib.work(), bench_dep = () => dep.work();";
    folder
        .write("package.json", r#"{"workspaces": ["packages/*"]}"#)
        .write("bench/s.wasmbench.mjs", script)
        .write(".gitignore", "node_modules\n.tmp\n");
    folder.shell("npm pack -s ./old ./new; npm install -s ./dep-1.0.100.tgz; git init -q; git add .; git -c user.name=a -c user.email=a@b commit -qm a");
    let compare = |code| {
        let mut command = folder.command("compare --git HEAD bench --metric fuel --format json");
        let ran = folder.run_command(command.env("NODE_DISABLE_COMPILE_CACHE", "1"));
        assert_eq!(ran.code, code, "{ran:?}");
        let record = Record(serde_json::from_str(&ran.stdout).unwrap());
        ["s:bench_lib", "s:bench_dep"].map(|name| record.verdicts(name).concat())
    };
    folder.write("packages/lib/index.js", work(400));
    assert_eq!(compare(3), ["worse", "same"]);
    folder.shell("git checkout -q .; npm install -s ./dep-1.0.400.tgz");
    assert_eq!(compare(3), ["same", "worse"]);
    folder.shell(
        "git rm -q --cached package-lock.json; git -c user.name=a -c user.email=a@b commit -qm b",
    );
    folder.assert_refused("compare --git HEAD bench", &["other packages", "commit a lock file"]);
}
