//! Every way of driving a case, on every engine, through every command and through a bundle.
//!
//! In each cell a known case passes, its wrong copy fails and its dearer copy is `worse`, or else
//! the engine refuses it for a reason that is named here.

use crate::support::*;

const JAVASCRIPT: &[&str] = &["node", "bun", "chromium", "firefox"];
const COMMAND_LINES: &[&str] = &["wasmer", "wasmi"];
const EMBEDDED: &[&str] = &["wasmtime", "winch", "pulley"];
const NATIVE: &[&str] = &["native"];

struct Row {
    /// In the manual.
    title: &'static str,
    module: &'static str,
    case: &'static str,
    /// In it and in the twin, `TURNS` is the work and `DIGIT` the result.
    code: String,
    twin: &'static str,
    expectation: &'static str,
    settings: &'static str,
    /// What `run` must count, as JSON.
    counters: &'static str,
    /// The engines that refuse it, with words of their reason.
    refusals: &'static [(&'static [&'static str], &'static str)],
}

const NO_COMPONENTS: (&[&str], &str) = (JAVASCRIPT, "cannot run components");

fn core(imports: &str, rest: &str) -> String {
    format!(r#"(module {imports} (memory (export "memory") 1) {SPIN} {rest})"#)
}

fn component(result: &str, lifted: &str) -> String {
    format!(
        r#"(component
            (core module $m {SPIN} (func (export "run") (result i32) (call $spin (i32.const TURNS)) {result}))
            (core instance $i (instantiate $m)) {lifted})"#
    )
}

fn rows() -> Vec<Row> {
    let work = "(call $spin (i32.const TURNS))";
    let returns_digit =
        format!(r#"(func (export "benchmarkRun") (result i32) {work} i32.const DIGIT)"#);
    let prints_digit = "(call $print (i32.const 1) (i32.const 1024) (i32.const 1))";
    let export = || Row {
        title: "An export",
        module: "export",
        case: "export",
        code: core("", &returns_digit),
        twin: "int benchmarkRun(void) { spin(TURNS); return DIGIT; }",
        expectation: "int 7",
        settings: "",
        counters: "null",
        refusals: &[],
    };
    vec![
        export(),
        Row {
            title: "`bench_*(n)`",
            module: "loop",
            case: "loop:bench_n",
            code: core("", &format!(
                r#"(func (export "bench_n") (param $n i32) (result i32)
                    (loop $next {work} (br_if $next (local.tee $n (i32.sub (local.get $n) (i32.const 1)))))
                    i32.const DIGIT)"#
            )),
            twin: "int bench_n(int n) { while (n--) spin(TURNS); return DIGIT; }",
            ..export()
        },
        Row {
            title: "A command",
            module: "command",
            case: "command",
            code: wasi_module("", "DIGIT", &format!(r#"{SPIN} (func (export "_start") {work} {prints_digit})"#)),
            twin: r#"int native_entry(void) { spin(TURNS); printf("DIGIT"); return 0; }"#,
            expectation: "stdout 7",
            ..export()
        },
        Row {
            title: "A component's export",
            module: "component",
            case: "component:run",
            code: component("i32.const DIGIT", r#"(func (export "run") (result u32) (canon lift (core func $i "run")))"#),
            settings: "invoke = 'run()'",
            refusals: &[NO_COMPONENTS, (COMMAND_LINES, "only as a whole command"), (NATIVE, "no native calling convention")],
            ..export()
        },
        Row {
            title: "Payloads",
            module: "payload",
            case: "payload:mark/in.txt",
            code: core("", &format!(
                r#"(func (export "allocate") (param i32) (result i32) i32.const 64)
                (func (export "mark") (param $at i32) (param $length i32) (result i32 i32) {work}
                    (i32.store8 (local.get $at) (i32.const 0x3DIGIT)) (local.get $at) (local.get $length))"#
            )),
            twin: "struct pair { char *at; size_t length; };
                char *allocate(size_t length) { static char buffer[64]; return buffer; }
                struct pair mark(char *at, size_t length) { spin(TURNS); *at = 'DIGIT'; return (struct pair){at, length}; }",
            expectation: r#"bytes "7 days""#,
            settings: "invoke = 'mark(@*.txt)'\nreturns = 'pair'",
            ..export()

        },
        Row {
            title: "A preload",
            module: "preload",
            case: "preload",
            code: core(r#"(import "host" "peek" (func $peek (param i32) (result i32)))"#, &format!(
                r#"(func (export "benchmarkRun") (result i32) {work}
                    (i32.store (i32.const 8) (i32.const DIGIT)) (call $peek (i32.const 8)))"#
            )),
            settings: "preload = { host = 'host.wat' }",
            ..export()
        },
                Row {
            title: "Counters",
            module: "counter",
            case: "counter",
            code: core(r#"(import "wasmbench" "count" (func $count (param i32 i32 i64)))"#, &format!(
                r#"(data (i32.const 8) "hits") (func (export "benchmarkRun") (result i32) {work}
                    (call $count (i32.const 8) (i32.const 4) (i64.const 3)) i32.const DIGIT)"#
            )),
            twin: r#"void wasmbench_count(const char *, size_t, uint64_t);
                int benchmarkRun(void) { spin(TURNS); wasmbench_count("hits", 4, 3); return DIGIT; }"#,
            counters: r#"{"hits":3.0}"#,
            ..export()
        },
        Row {
            title: "`--scope instance`",
            module: "fresh",
            case: "fresh",
            settings: "time-scope = 'instance'",
            refusals: &[(COMMAND_LINES, "cannot make a fresh instance")],
            ..export()
        },
        Row {
            title: "A script",
            module: "script",
            case: "script:bench_js",
            code: "let sum = 0;
                export function bench_js() { for (let i = 0; i < TURNS; i++) sum = Math.imul(sum, 3) + i | 0; return DIGIT; }".into(),
            twin: "int bench_js(void) { spin(TURNS); return DIGIT; }",
            refusals: &[(EMBEDDED, "a script needs node"), (COMMAND_LINES, "a script needs node")],
            ..export()
        },
    ]
}

impl Row {
    fn refusal(&self, engine: &str) -> Option<&'static str> {
        self.refusals.iter().find(|(engines, _)| engines.contains(&engine)).map(|(_, why)| *why)
    }

    /// Its module, twin and expectation.
    fn write(&self, folder: &Folder, suite: &str, engine: &str, turns: u32, digit: char) {
        let fill = |text: &str| {
            text.replace("TURNS", &turns.to_string()).replace("DIGIT", &digit.to_string())
        };
        let Self { module, case, .. } = self;
        let extension = if self.code.starts_with('(') { "wat" } else { "wasmbench.mjs" };
        let spin = "static void spin(int turns) { for (volatile int i = 0; i < turns; i++); }\n";
        folder.write(&format!("{suite}/{module}.{extension}"), fill(&self.code)).write(
            &format!("{suite}/{}.result", case.replace(':', ".").replace('/', "_")),
            self.expectation,
        );
        if engine == "native" {
            folder.native(
                &format!("{suite}/native/{module}.so"),
                &(spin.to_owned() + &fill(self.twin)),
            );
        }
    }
}

/// The suites `right`, `wrong` and `dear`, each also as a bundle.
fn suites(rows: &[Row], engine: &str) -> Folder {
    let folder = Folder::new();
    let table = |row: &Row| format!("[case.{}]\n{}\n", row.module, row.settings);
    let host = r#"(module (import "guest" "memory" (memory 0))
        (func (export "peek") (param i32) (result i32) (i32.load (local.get 0))))"#;
    let usual = match engine {
        // Without a CPU clock, a call must be long beside a preemption.
        "chromium" | "firefox" | "wasmer" => 2_000_000,
        "pulley" => 20_000,
        _ => 200_000,
    };
    for (suite, turns, digit) in
        [("right", usual, '7'), ("wrong", usual, '8'), ("dear", 30 * usual, '7')]
    {
        rows.iter().for_each(|row| row.write(&folder, suite, engine, turns, digit));
        folder
            .write(&format!("{suite}/wasmbench.toml"), rows.iter().map(table).collect::<String>())
            .write(&format!("{suite}/in.txt"), "0 days")
            .write(&format!("{suite}/host.wat"), host);
        let ran = folder.run(&format!("bundle {suite} --name all --output {suite}.zip"));
        assert_eq!(ran.code, 0, "{ran:?}");
    }
    folder
}

fn conforms(engine: &str) {
    let rows = rows();
    let folder = suites(&rows, engine);
    let each_cell = |command: &str, assert_cell: &dyn Fn(&Record, &str)| {
        let ran = folder.run(&format!("{command} --engine {engine} --trust --format json"));
        let record = Record(serde_json::from_str(&ran.stdout).expect(&ran.stderr));
        let prefix = if record.names()[0].starts_with("all/") { "all/" } else { "" };
        for row in &rows {
            let name = format!("{prefix}{}", row.case);
            match row.refusal(engine) {
                // No other engine is named, so the case fails.
                Some(why) => {
                    let role = if command.starts_with("compare") { "head" } else { engine };
                    record.assert_status(&name, role, "error", &[why]);
                    assert_eq!(record.variant(&name, role)["reason"], "no-engine");
                }
                None => assert_cell(&record, &name),
            }
        }
    };
    let counters_of = |name: &str| rows.iter().find(|row| row.case == name).unwrap().counters;
    let passes_with = |figures: &'static str| {
        move |record: &Record, name: &str| {
            record.assert_status(name, engine, "ok", &[]);
            let variant = record.variant(name, engine);
            assert!(variant["checked"] == true && !variant[figures].is_null(), "{name}: {variant}");
            if figures == "time" {
                assert_eq!(variant["counts"]["counters"].to_string(), counters_of(name), "{name}");
            }
        }
    };
    let fails =
        |record: &Record, name: &str| record.assert_status(name, engine, "wrong", &["7", "8"]);
    let is_worse =
        |record: &Record, name: &str| assert_eq!(record.verdicts(name), ["worse"], "{name}");

    for (command, figures) in [("check", "status"), ("run", "time"), ("memory", "status")] {
        each_cell(&format!("{command} right --iterations 2"), &passes_with(figures));
        each_cell(&format!("{command} wrong --iterations 2"), &fails);
    }
    each_cell("check right.zip", &passes_with("status"));
    each_cell("check wrong.zip", &fails);
    each_cell("compare right wrong --iterations 1", &|record, name| {
        record.assert_status(name, "head", "wrong", &[])
    });
    each_cell("compare right.zip dear --iterations 8", &is_worse);
}

macro_rules! columns {
    ($($(#[$needs:meta])? $engine:ident),*) => {
        $(#[test] $(#[$needs])? fn $engine() { conforms(stringify!($engine)); })*
    };
}

columns!(
    wasmtime,
    winch,
    pulley,
    native,
    #[ignore = "needs Node.js"]
    node,
    #[ignore = "needs Bun"]
    bun,
    #[ignore = "needs Chromium"]
    chromium,
    #[ignore = "needs Firefox"]
    firefox,
    #[ignore = "needs wasmer"]
    wasmer,
    #[ignore = "needs wasmi"]
    wasmi
);

#[test]
fn the_manual_has_this_table() {
    let line = |row: &Row| {
        let cell = |engines: &[&str]| if row.refusal(engines[0]).is_some() { "no" } else { "yes" };
        format!(
            "| {} | {} |\n",
            row.title,
            [EMBEDDED, NATIVE, JAVASCRIPT, COMMAND_LINES].map(cell).join(" | ")
        )
    };
    let table: String = rows().iter().map(line).collect();
    assert_mentions(include_str!("../../docs/cases.md"), &[&table]);
}
