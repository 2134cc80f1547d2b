//! The tables of `profile`, and of `compare --explain`.

use super::grid::{Cell, Grid, bytes, cell, optional, percent};
use super::{lines, rows};
use crate::record::{
    Case, Class, Difference, Function, Kind, Profile, Span, Stack, Variant, WhatIf,
};
use crate::units::{self, duration};
use std::collections::BTreeSet;

const USUAL_ROWS: usize = 10;
const CLASS_HEADINGS: [&str; 12] = [
    ">all",
    ">call",
    ">indirect",
    ">shift",
    ">mul",
    ">sub",
    ">div",
    ">binary",
    ">load",
    ">store",
    ">branch",
    ">SIMD",
];

pub fn grids(case: &Case, verbose: bool) -> Vec<Grid> {
    let profiles =
        || case.variants.iter().filter_map(|variant| Some((variant, variant.profile.as_ref()?)));
    let is_lined_up = |variant: &Variant| {
        case.differences
            .iter()
            .any(|own| own.subject == variant.role() || own.baseline == variant.role())
    };
    let title =
        |variant: &Variant, what: &str| format!("{} on {}: {what}", case.name, variant.role());
    let mut grids = Vec::new();
    for one in &case.differences {
        let title = format!(
            "{}: the lines where {} differs from {}, per operation",
            case.name, one.subject, one.baseline
        );
        grids.extend([
            lines::to_blame(one, labels(one)).titled(title),
            difference(case, one, verbose),
        ]);
    }
    for (variant, profile) in profiles().filter(|(variant, _)| verbose || !is_lined_up(variant)) {
        grids.push(
            lines::dearest(profile).titled(title(variant, "the dearest lines, per operation")),
        );
        grids.push(times(profile).titled(title(
            variant,
            &format!("time per operation, from {} samples", profile.samples()),
        )));
    }
    for (variant, profile) in profiles() {
        let executed =
            executed(profile).titled(title(variant, "instructions executed per operation"));
        let has_run = variant.time.is_some();
        grids.extend(
            [executed].into_iter().chain(
                (verbose || !has_run)
                    .then(|| in_code(profile).titled(title(variant, "instructions in the code"))),
            ),
        );
    }
    for grid in grids.iter_mut().filter(|grid| !verbose && grid.rows.len() > USUAL_ROWS) {
        grid.notes.insert(
            0,
            format!(
                "and {} more; --verbose shows all, and --function REGEX some",
                grid.rows.len() - USUAL_ROWS
            ),
        );
        grid.rows.truncate(USUAL_ROWS);
    }
    grids.extend([
        spans(case).titled(format!("{}: spans and counters per operation", case.name)),
        what_if(case),
        super::remedies::grid(case),
    ]);
    grids.extend([cachegrind(case), massif(case)]);
    grids.retain(|grid| !grid.rows.is_empty());
    grids
}

fn labels(difference: &Difference) -> [String; 2] {
    [&difference.subject, &difference.baseline]
        .map(|role| role.side.map_or(role.engine.clone(), |side| side.to_string()))
}

fn difference(case: &Case, difference: &Difference, verbose: bool) -> Grid {
    let [subject, baseline] = labels(difference);
    let mut grid = Grid::new(&[
        "function",
        &format!(">{subject}"),
        &format!(">{baseline}"),
        ">difference",
        "",
        ">share",
    ]);
    let is_worth_a_row = |ns: f64, all_ns: f64| verbose || ns > all_ns / 200.0;
    let all_ns = difference.parts.iter().map(|part| part.subject_ns + part.baseline_ns).sum();
    for part in difference
        .parts
        .iter()
        .filter(|part| is_worth_a_row(part.subject_ns + part.baseline_ns, all_ns))
    {
        let gap_ns = part.subject_ns - part.baseline_ns;
        let figures = [
            duration(part.subject_ns),
            duration(part.baseline_ns),
            format!("{}{}", if gap_ns > 0.0 { "+" } else { "" }, duration(gap_ns)),
            format!("±{}", duration(part.margin_ns)),
        ];
        grid.row(
            [cell(&part.name)]
                .into_iter()
                .chain(figures.map(cell))
                .chain([optional(part.share.map(percent))]),
        );
        grid.notes.extend(
            (!part.includes.is_empty())
                .then(|| format!("{} includes {}", part.name, part.includes.join(", "))),
        );
    }
    grid.notes.extend(difference.notes.iter().cloned());
    let blames_none = difference.lines.first().is_some_and(|line| line.share.is_none());
    grid.notes.extend(blames_none.then(|| {
        "no line differs by more than its sampling error; --seconds takes more samples".into()
    }));
    grid.titled(format!(
        "{}: where {} differs from {}, per operation",
        case.name, difference.subject, difference.baseline
    ))
}

fn times(profile: &Profile) -> Grid {
    let mut grid = Grid::new(&["function", "in", ">self", ">with callees"]);
    for function in profile.functions.iter().filter(|function| function.self_ns.is_some()) {
        let kind = match function.kind {
            Kind::Own => "",
            Kind::Libc => "libc",
            Kind::Host => "host",
            Kind::Glue => "JavaScript",
            Kind::Gc => "GC",
        };
        grid.row([
            cell(&function.name),
            cell(kind),
            optional(function.self_ns.map(duration)),
            optional(function.total_ns.map(duration)),
        ]);
    }
    grid.notes.extend(split_of_script(profile));
    grid.notes.extend(
        profile
            .sampling_slowdown
            .map(|slowdown| format!("sampling changed the time by {:+.1}%", slowdown * 100.0)),
    );
    grid
}

fn split_of_script(profile: &Profile) -> Option<String> {
    let share = |kind: Kind| {
        let is_in = |stack: &&Stack| stack.frames.last().is_some_and(|leaf| leaf.kind == kind);
        profile.stacks.iter().filter(is_in).map(|stack| stack.samples as f64).sum::<f64>()
            / profile.samples()
    };
    let [wasm, glue, gc] = [Kind::Own, Kind::Glue, Kind::Gc].map(share);
    let hint =
        if wasm > 0.0 && glue > wasm { "; look for copies into and out of the module" } else { "" };
    let [wasm_share, glue_share, gc_share] = [wasm, glue, gc].map(percent);
    let is_script =
        profile.stacks.iter().flat_map(|own| &own.frames).any(|own| own.kind == Kind::Glue);
    is_script.then(|| format!("wasm {wasm_share}, JavaScript and glue {glue_share}, garbage collection {gc_share}{hint}"))
}

fn count(count: f64) -> Cell {
    cell(if count < 1000.0 { units::exact(count) } else { units::amount(count) })
}

fn executed(profile: &Profile) -> Grid {
    let mut grid = Grid::new(&[&["function", ">called"][..], &CLASS_HEADINGS].concat());
    let all =
        |function: &Function| function.executed_per_op.get(&Class::All).copied().unwrap_or(0.0);
    let mut functions: Vec<&Function> =
        profile.functions.iter().filter(|function| !function.executed_per_op.is_empty()).collect();
    functions.sort_by(|a, b| all(b).total_cmp(&all(a)));
    for function in functions {
        let counts = function.calls_per_op.iter().chain(function.executed_per_op.values());
        grid.row([cell(&function.name)].into_iter().chain(counts.copied().map(count)));
    }
    grid.notes.extend(
        profile
            .host_calls
            .iter()
            .map(|(import, calls)| format!("host calls: {} of {import}", units::exact(*calls))),
    );
    grid
}

fn in_code(profile: &Profile) -> Grid {
    let mut grid = Grid::new(&[&["function", ">size", ">compiled"][..], &CLASS_HEADINGS].concat());
    for function in profile.functions.iter().filter(|function| !function.instructions.is_empty()) {
        let counts = function.instructions.values().map(|own| cell(own.to_string()));
        grid.row(
            [cell(&function.name), bytes(function.size_bytes), bytes(function.code_bytes)]
                .into_iter()
                .chain(counts),
        );
    }
    grid
}

/// A tree, with a group of columns per variant.
fn spans(case: &Case) -> Grid {
    let counted =
        case.variants.iter().filter_map(|variant| Some((variant.role(), variant.counts.as_ref()?)));
    let counted: Vec<_> =
        counted.filter(|(_, own)| !own.spans.is_empty() || !own.counters.is_empty()).collect();
    let headings: Vec<String> = counted
        .iter()
        .flat_map(|(role, _)| [format!(">{role}: count"), ">inclusive".into(), ">exclusive".into()])
        .collect();
    let mut grid = Grid::new(
        &["span or counter"]
            .into_iter()
            .chain(headings.iter().map(String::as_str))
            .collect::<Vec<_>>(),
    );
    let mut paths: Vec<&Vec<String>> = Vec::new();
    for path in counted.iter().flat_map(|(_, own)| &own.spans).map(|span| &span.path) {
        let siblings_end = paths
            .iter()
            .rposition(|known| known.starts_with(&path[..path.len().saturating_sub(1)]));
        if !paths.contains(&path) {
            paths.insert(siblings_end.map_or(paths.len(), |last| last + 1), path);
        }
    }
    for path in paths {
        let label = format!(
            "{}{}",
            "· ".repeat(path.len().saturating_sub(1)),
            path.last().map_or("", String::as_str)
        );
        let figures = |span: Option<&Span>| match span {
            Some(span) => [
                count(span.calls_per_op),
                cell(duration(span.inclusive_ns)),
                cell(duration(span.exclusive_ns)),
            ],
            None => ["", "", ""].map(cell),
        };
        grid.row(
            [cell(label)].into_iter().chain(
                counted
                    .iter()
                    .flat_map(|(_, own)| figures(own.spans.iter().find(|span| span.path == *path))),
            ),
        );
    }
    for counter in counted.iter().flat_map(|(_, own)| own.counters.keys()).collect::<BTreeSet<_>>()
    {
        let amounts = counted.iter().flat_map(|(_, own)| {
            [own.counters.get(counter).copied().map_or(cell(""), count), cell(""), cell("")]
        });
        grid.row([cell(counter)].into_iter().chain(amounts));
    }
    grid
}

fn what_if(case: &Case) -> Grid {
    let mut grid = Grid::new(&["with", "time", "verdict", "flags"])
        .titled(format!("{}: what engine settings change", case.name));
    for WhatIf { setting, flags, effect, message } in &case.what_if {
        let change = effect.map(|own| rows::change_within(own.ratio, Some((own.low, own.high))));
        let short =
            flags.split_once(",cranelift").map_or(flags.clone(), |(first, _)| format!("{first},…"));
        grid.row([
            cell(setting),
            optional(change),
            rows::verdict(effect.map(|own| own.verdict)),
            cell(short),
        ]);
        grid.notes.extend(message.iter().map(|message| format!("{setting}: {message}")));
    }
    grid
}

fn per_engine(
    case: &Case,
    title: &str,
    headings: &[&str],
    figures: impl Fn(&Profile) -> Option<Vec<String>>,
) -> Grid {
    let mut grid =
        Grid::new(&[&["engine"], headings].concat()).titled(format!("{}: {title}", case.name));
    for variant in &case.variants {
        if let Some(figures) = variant.profile.as_ref().and_then(&figures) {
            grid.row([cell(&variant.engine)].into_iter().chain(figures.iter().map(cell)));
        }
    }
    grid
}

fn cachegrind(case: &Case) -> Grid {
    let headings = [
        ">instructions",
        ">I1 misses",
        ">data accesses",
        ">D1 misses",
        ">LL misses",
        ">branches",
        ">mispredicted",
    ];
    per_engine(case, "simulated, per operation", &headings, |profile| {
        let own = profile.cachegrind?;
        let rate = |misses: f64, all: f64| format!("{:.2}%", 100.0 * misses / all.max(1.0) + 0.0);
        Some(vec![
            units::amount(own.instructions),
            rate(own.instruction_misses, own.instructions),
            units::amount(own.data_accesses),
            rate(own.data_misses, own.data_accesses),
            rate(own.last_level_misses, own.instructions + own.data_accesses),
            units::amount(own.branches),
            rate(own.mispredicts, own.branches),
        ])
    })
}

fn massif(case: &Case) -> Grid {
    per_engine(
        case,
        "memory over one operation",
        &[">peak", ">mean", ">instructions", ">byte·instructions"],
        |profile| {
            let own = profile.massif?;
            let mean = own.byte_instructions / own.instructions.max(1) as f64;
            Some(vec![
                units::bytes(own.peak_bytes as f64),
                units::bytes(mean),
                units::amount(own.instructions as f64),
                format!("{:.3e}", own.byte_instructions),
            ])
        },
    )
}
