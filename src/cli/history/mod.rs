//! `history`, `serve` and `upload`, and what `--save` does.

mod args;
mod baseline;

pub use args::Command;
pub use baseline::find as baseline;

use super::labels::Database;
use super::{Outcome, console, record_file, recorder};
use crate::history::serve::{self, Access, Server};
use crate::history::{self, Address, RunSet, Saved, Store, archive, block_on, view};
use crate::record::{Record, json};
use crate::report::view::Grid;
use crate::report::{self};
use crate::{files, text};
use anyhow::{Context, Result, anyhow, ensure};
use args::{HistoryCommand, Question, Serving};
use std::fs::File;
use std::io::{BufReader, BufWriter};
use std::path::Path;

const TOKEN_VARIABLE: &str = "WASMBENCH_TOKEN";
const LISTED_POINTS: usize = 20;

pub fn dispatch(command: Command) -> Result<Outcome> {
    match command {
        Command::History { command, database } => history(command, &database),
        Command::Serve { serving, database } => serve(serving, &database),
        Command::Upload { record, to, run_set } => upload(&record, &to, run_set.as_deref()),
    }
}

/// Whether an argument of `compare` is a run set's id, and not a path.
pub fn is_run_set(path: &Path) -> bool {
    let text = path.as_os_str().as_encoded_bytes();
    text.len() == RunSet::ID_LENGTH && text.iter().all(u8::is_ascii_hexdigit) && !path.exists()
}

impl Database {
    /// All records of a run set as one.
    pub fn record(&self, run_set: &str) -> Result<Record> {
        block_on(async { self.open(false).await?.combined(&[run_set]).await })
    }

    async fn open(&self, may_create: bool) -> Result<Store> {
        Store::open(&Address::new(self.db.as_deref())?, may_create).await
    }

    /// Fails now, and not after measuring, if a record with these labels could not be saved.
    pub fn check(&self, labels: &Record, run_set: Option<&str>) -> Result<()> {
        block_on(async {
            let address = Address::new(self.db.as_deref())?;
            let store = Store::open(&address, run_set.is_none()).await?;
            let refused = |error| anyhow!("cannot write to the history in {address}: {error}");
            store.try_writing().await.map_err(refused)?;
            let Some(id) = run_set else { return Ok(()) };
            store.run_set(id).await?.admit(labels).map_err(|why| anyhow!(why))
        })
    }

    /// A record that cannot be stored is kept in a file.
    pub fn save(&self, record: &Record, run_set: Option<&str>) -> Result<()> {
        let source = json::render(record)?;
        let saved = block_on(async { self.open(true).await?.save(&source, run_set).await });
        let saved = saved.map_err(|error| {
            let file = format!("wasmbench-unsaved-{:.8}.json", record.id);
            match std::fs::write(&file, &source) {
                Ok(()) => anyhow!(
                    "{error:#}\nThe record is in {file}; store it later with `wasmbench history \
                     add {file}`."
                ),
                Err(_) => error,
            }
        })?;
        console::note(&told(&saved));
        Ok(())
    }
}

fn told(Saved { run_set, is_new }: &Saved) -> String {
    text::printable(&format!(
        "{} the run set {run_set}",
        if *is_new { "saved in" } else { "it was already in" }
    ))
}

fn history(command: HistoryCommand, database: &Database) -> Result<Outcome> {
    block_on(async {
        match command {
            HistoryCommand::Create(labels) => {
                let run_set =
                    RunSet::for_record(&recorder::labelled(crate::record::Command::Run, &labels));
                database.open(true).await?.create(&run_set, &[]).await?;
                console::print(&format!("{}\n", run_set.id))
            }
            HistoryCommand::Add { records, run_set } => {
                let store = database.open(run_set.is_none()).await?;
                for path in records {
                    let saved = store.save(&record_file::source(&path)?, run_set.as_deref()).await;
                    console::print(
                        &(told(
                            &saved.with_context(|| format!("cannot store {}", path.display()))?,
                        ) + "\n"),
                    )?;
                }
                Ok(())
            }
            HistoryCommand::List { scope, format } => {
                let listed = database.open(false).await?.list(&scope).await?;
                show(&listed, format.is_json(), vec![view::list(&listed)], "no run set matches")
            }
            HistoryCommand::Show { case, question } => {
                answer(database, Some(&case), &question).await
            }
            HistoryCommand::Changes(question) => answer(database, None, &question).await,
            HistoryCommand::Export { file } => {
                let (store, failed) =
                    (database.open(false).await?, || format!("cannot write {}", file.display()));
                let mut replacement = files::replacement_for(&file).with_context(failed)?;
                let count = archive::export(&store, BufWriter::new(&mut replacement))
                    .await
                    .with_context(failed)?;
                replacement.persist(&file).with_context(failed)?;
                console::print(&format!("exported {}\n", text::count(count, "run set")))
            }
            HistoryCommand::Import { file } => {
                let failed = || format!("cannot import {}", file.display());
                let source = BufReader::new(File::open(&file).with_context(failed)?);
                let count = archive::import(&database.open(true).await?, source)
                    .await
                    .with_context(failed)?;
                console::print(&format!("imported {}\n", text::count(count, "run set")))
            }
        }
    })?;
    Ok(Outcome::Fine)
}

/// About one case, or about the changes in all.
async fn answer(database: &Database, case: Option<&str>, question: &Question) -> Result<()> {
    let store = database.open(false).await?;
    let (scope, threshold) = (&question.scope, question.threshold / 100.0);
    let mut timelines = match case {
        Some(case) => {
            store
                .timelines(case, &store.settle(scope).await?, &[question.metric], threshold)
                .await?
        }
        None => store.all_timelines(scope, &[question.metric], threshold).await?,
    };
    let why_no_step = view::why_no_step(&timelines);
    timelines.retain(|timeline| case.is_some() || !timeline.changes.is_empty());
    let trends =
        timelines.iter().filter(|_| case.is_some()).map(|own| view::timeline(own, LISTED_POINTS));
    let steps = view::steps(&timelines);
    let changes =
        Grid { notes: steps.iter().filter_map(bisect_command).collect(), ..view::changes(&steps) };
    let mut grids: Vec<Grid> =
        trends.chain([changes]).filter(|grid| !grid.rows.is_empty()).collect();
    grids.last_mut().into_iter().for_each(|last| last.notes.extend(why_no_step.clone()));
    show(
        &timelines,
        question.format.is_json(),
        grids,
        why_no_step.as_deref().unwrap_or("no run set has that metric"),
    )
}

/// For a step in a module that spans several commits.
fn bisect_command((timeline, change): &view::Step) -> Option<String> {
    let [good, bad] = [change.after, change.by].map(|index| &timeline.points[index].run_set.commit);
    let commits = super::git::commits_between(good, bad).unwrap_or(change.by - change.after);
    let metric = timeline.metric.metric().name();
    let words = [
        "wasmbench",
        "bisect",
        good,
        bad,
        "--case",
        &timeline.case,
        "--metric",
        metric,
        "--engine",
        &timeline.engine,
    ];
    let is_worth_it =
        commits > 1 && change.ratio > 1.0 && change.changed.contains(&"module".into());
    let config = timeline.points[change.by].run_set.config.as_str();
    let config = ["--config", config].into_iter().filter(|_| config != "default");
    shlex::try_join(words.into_iter().chain(config)).ok().filter(|_| is_worth_it)
}

fn show(
    value: &impl serde::Serialize,
    as_json: bool,
    mut grids: Vec<Grid>,
    if_empty: &str,
) -> Result<()> {
    grids.retain(|grid| !grid.rows.is_empty());
    let tables: Vec<String> =
        grids.iter().map(|grid| report::columns(grid, console::has_colour())).collect();
    console::print(&match tables.is_empty() {
        _ if as_json => serde_json::to_string(value)? + "\n",
        true => format!("{if_empty}\n"),
        false => tables.join("\n"),
    })
}

/// From the environment, since any user of the machine can read a command line.
fn token() -> Result<Option<String>> {
    let token = std::env::var(TOKEN_VARIABLE)
        .ok()
        .map(|token| token.trim().to_owned())
        .filter(|token| !token.is_empty());
    let is_plain = token.iter().all(|token| token.bytes().all(|byte| byte.is_ascii_graphic()));
    ensure!(is_plain, "{TOKEN_VARIABLE} may hold only visible ASCII characters");
    Ok(token)
}

fn serve(serving: Serving, database: &Database) -> Result<Outcome> {
    let Serving { listen, public, mut allow_host, commit_url } = serving;
    let (token, is_local) = (token()?, listen.ip().is_loopback());
    // A name on a loopback address means a proxy in front, which others can reach.
    let reading_is_free = public || is_local && allow_host.is_empty();
    ensure!(
        reading_is_free || token.is_some(),
        "others could reach this server, so set {TOKEN_VARIABLE}, or pass --public to let anybody \
         read"
    );
    allow_host.extend(
        (!is_local).then(|| rustix::system::uname().nodename().to_string_lossy().into_owned()),
    );
    let access = Access { token, reading_is_free, hosts: allow_host };
    tokio::runtime::Builder::new_multi_thread().enable_all().build()?.block_on(async {
        let store = database.open(true).await?;
        let server = Server { store, access, commit_url, complain: console::error };
        serve::serve(server, listen, |address| console::print(&format!("http://{address}/\n")))
            .await
    })?;
    Ok(Outcome::Fine)
}

fn upload(record: &Path, server: &str, run_set: Option<&str>) -> Result<Outcome> {
    let source = record_file::source(record)?;
    json::parse(&source, &record.display().to_string())?;
    let token = token()?.with_context(|| format!("set {TOKEN_VARIABLE} to the server's token"))?;
    let saved = history::upload::upload(&source, server, &token, run_set, &console::warning)
        .map_err(|error| {
            anyhow!("{error:#}\n{} is kept, and sending it again is safe.", record.display())
        })?;
    console::print(&(told(&saved) + "\n"))?;
    Ok(Outcome::Fine)
}
