//! Reads run sets, records and results.

use super::run_set::Figures;
use super::{Refusal, RunSet, Store, combine};
use crate::record::{Record, json};
use crate::text::printable;
use anyhow::Result;
use flate2::read::GzDecoder;
use serde::{Deserialize, Serialize};
use sqlx::AssertSqlSafe;
use std::collections::{BTreeMap, BTreeSet};

/// The usual configuration is that of so many of the latest run sets.
const RECENT: u16 = 20;
const TIMELINE_LENGTH: u16 = 1000;
/// What a detached head is called. No branch can have that name.
pub const NO_BRANCH: &str = "no branch";

/// Which run sets a question is about.
#[derive(Debug, Clone, Default, Serialize, Deserialize, clap::Args)]
#[command(next_help_heading = "Which run sets")]
pub struct Scope {
    /// Only this machine's
    #[arg(long, value_name = "NAME")]
    pub machine: Option<String>,
    /// Of this configuration [default: in one case's timeline, the branch's usual one]
    #[arg(long, value_name = "NAME")]
    pub config: Option<String>,
    /// On this branch [default: in a timeline, main, master, or that of the latest run set]
    #[arg(long, value_name = "NAME")]
    pub branch: Option<String>,
    /// Only the latest N [default: 50 in a list, and 1000 in a timeline]
    #[arg(long, value_name = "N")]
    pub last: Option<u16>,
}

#[derive(Debug, Serialize)]
pub struct Listed {
    #[serde(flatten)]
    pub run_set: RunSet,
    pub records: i64,
    pub cases: i64,
    pub failed: i64,
}

pub(super) fn no_such_run_set(id: &str) -> Refusal {
    Refusal(format!("there is no run set `{id}`; `wasmbench history list` shows them"))
}

/// A condition on each of the columns that has a value, and those values, as `$first` and on.
fn conditions(columns: &[(&str, &Option<String>)], first: usize) -> (String, Vec<String>) {
    let given: Vec<_> = columns
        .iter()
        .filter_map(|(column, value)| {
            let is_detached = column.ends_with("branch") && value.as_deref() == Some(NO_BRANCH);
            Some((column, if is_detached { String::new() } else { printable(value.as_ref()?) }))
        })
        .collect();
    let text = given
        .iter()
        .zip(first..)
        .map(|((column, _), number)| format!(" AND {column} = ${number}"))
        .collect();
    (text, given.into_iter().map(|(_, value)| value).collect())
}

impl Store {
    pub async fn run_set(&self, id: &str) -> Result<RunSet> {
        let query = sqlx::query_scalar("SELECT json FROM wasmbench_run_sets WHERE id = $1")
            .bind(printable(id));
        let stored: Option<String> = query.fetch_optional(&self.pool).await?;
        Ok(serde_json::from_str(&stored.ok_or_else(|| no_such_run_set(id))?)?)
    }

    /// The oldest first.
    pub async fn all_ids(&self) -> Result<Vec<String>> {
        Ok(sqlx::query_scalar("SELECT id FROM wasmbench_run_sets ORDER BY created_ms, id")
            .fetch_all(&self.pool)
            .await?)
    }

    /// The latest first.
    pub async fn run_sets(&self, scope: &Scope) -> Result<Vec<RunSet>> {
        let (filter, values) = conditions(
            &[("machine", &scope.machine), ("config", &scope.config), ("branch", &scope.branch)],
            2,
        );
        let text = format!(
            "SELECT json FROM wasmbench_run_sets WHERE 1 = 1{filter} ORDER BY created_ms DESC LIMIT $1"
        );
        let query =
            sqlx::query_scalar(AssertSqlSafe(text)).bind(i64::from(scope.last.unwrap_or(50)));
        let query = values.into_iter().fold(query, |query, value| query.bind(value));
        let rows: Vec<String> = query.fetch_all(&self.pool).await?;
        rows.iter().map(|json| Ok(serde_json::from_str(json)?)).collect()
    }

    /// The latest first, each with the counts that its own page shows.
    pub async fn list(&self, scope: &Scope) -> Result<Vec<Listed>> {
        let mut listed = Vec::new();
        for run_set in self.run_sets(scope).await? {
            listed.push(self.listed(run_set).await?);
        }
        Ok(listed)
    }

    pub async fn listed(&self, run_set: RunSet) -> Result<Listed> {
        let counts = sqlx::query_as(
            "SELECT COUNT(*), CAST(COALESCE(SUM(failed), 0) AS BIGINT), (SELECT COUNT(DISTINCT \
             name) FROM wasmbench_results WHERE run_set = $1) FROM wasmbench_records WHERE \
             run_set = $1",
        );
        let (records, mut failed, cases): (i64, i64, i64) =
            counts.bind(&run_set.id).fetch_one(&self.pool).await?;
        // A later record may repeat a failure, or put it right.
        if failed > 0 && records > 1 {
            let combined = self.combined(&[&run_set.id]).await?;
            failed = combined.cases.iter().filter(|case| case.has_failed()).count() as i64;
        }
        Ok(Listed { run_set, records, cases, failed })
    }

    /// With a branch and a configuration, which a timeline needs.
    pub async fn settle(&self, scope: &Scope) -> Result<Scope> {
        let usual = [Some("main".into()), Some("master".into()), None];
        for branch in
            if scope.branch.is_some() { std::slice::from_ref(&scope.branch) } else { &usual }
        {
            let on = |branch, last| Scope { branch, last: Some(last), ..scope.clone() };
            let Some(latest) = self.run_sets(&on(branch.clone(), 1)).await?.pop() else { continue };
            let recent = self.run_sets(&on(Some(latest.branch.clone()), RECENT)).await?;
            let uses =
                |own: &&RunSet| recent.iter().filter(|other| other.config == own.config).count();
            // Of configurations that are equally usual, this takes the latest.
            let config = recent.iter().rev().max_by_key(uses).map(|own| own.config.clone());
            return Ok(Scope { branch: Some(latest.branch), config, ..scope.clone() });
        }
        Err(Refusal("no run set matches; `wasmbench history list` shows them".into()).into())
    }

    /// All run sets that a timeline could have.
    pub async fn in_reach(&self, scope: &Scope) -> Result<Vec<RunSet>> {
        self.run_sets(&Scope { last: Some(TIMELINE_LENGTH), ..scope.clone() }).await
    }

    /// The cases of those, however rarely they run.
    pub async fn case_names(&self, scope: &Scope) -> Result<Vec<String>> {
        let since = self.in_reach(scope).await?.last().map_or(0, |oldest| oldest.created_ms);
        let (filter, values) = conditions(
            &[
                ("s.machine", &scope.machine),
                ("s.config", &scope.config),
                ("s.branch", &scope.branch),
            ],
            2,
        );
        let text = format!(
            "SELECT DISTINCT r.name FROM wasmbench_results r JOIN wasmbench_run_sets s ON s.id = \
             r.run_set WHERE s.created_ms >= $1{filter}"
        );
        let query = values
            .into_iter()
            .fold(sqlx::query_scalar(AssertSqlSafe(text)).bind(since), |query, value| {
                query.bind(value)
            });
        let names: Vec<String> = query.fetch_all(&self.pool).await?;
        Ok(BTreeSet::from_iter(names).into_iter().collect())
    }

    /// A case's figures by engine in each run set of a settled scope, in the order of the commits.
    pub(super) async fn results(
        &self,
        name: &str,
        scope: &Scope,
    ) -> Result<Vec<(RunSet, BTreeMap<String, Figures>)>> {
        let name = Some(name.to_owned());
        let columns = [
            ("r.config", &scope.config),
            ("r.branch", &scope.branch),
            ("r.name", &name),
            ("s.machine", &scope.machine),
        ];
        let (filter, values) = conditions(&columns, 2);
        let text = format!(
            "SELECT s.json, r.finished, r.json FROM wasmbench_results r JOIN wasmbench_run_sets s \
             ON s.id = r.run_set WHERE 1 = 1{filter} ORDER BY r.commit_time DESC, r.created_ms \
             DESC LIMIT $1"
        );
        // A run set has a row for each of its records, so the first guess can fall short.
        let last = usize::from(scope.last.unwrap_or(TIMELINE_LENGTH));
        let mut most_rows = last + 1;
        let rows = loop {
            let query = sqlx::query_as(AssertSqlSafe(text.clone())).bind(most_rows as i64);
            let query = values.iter().fold(query, |query, value| query.bind(value));
            let rows: Vec<(String, String, String)> = query.fetch_all(&self.pool).await?;
            let run_sets: BTreeSet<&String> = rows.iter().map(|(run_set, ..)| run_set).collect();
            if rows.len() < most_rows || run_sets.len() > last {
                break rows;
            }
            most_rows *= 3;
        };
        let mut parsed = Vec::new();
        for (run_set, finished, figures) in rows {
            parsed.push((
                serde_json::from_str::<RunSet>(&run_set)?,
                finished,
                serde_json::from_str::<BTreeMap<String, Figures>>(&figures)?,
            ));
        }
        parsed.sort_by_cached_key(|(own, finished, _)| {
            (own.commit_time, own.commit_rank, own.created_ms, own.id.clone(), finished.clone())
        });
        let mut results: Vec<(RunSet, BTreeMap<String, Figures>)> = Vec::new();
        for (run_set, _, figures) in parsed {
            match results.last_mut().filter(|(latest, _)| latest.id == run_set.id) {
                Some((_, known)) => figures.into_iter().for_each(|(engine, later)| {
                    known.entry(engine).or_insert(later.clone()).update(later)
                }),
                None => results.push((run_set, figures)),
            }
        }
        Ok(results.split_off(results.len().saturating_sub(last)))
    }

    /// The run sets that have a record, of any of these commits, like `model` in machine and
    /// configuration, and without uncommitted changes.
    pub async fn of_commits(&self, commits: &[String], model: &RunSet) -> Result<Vec<RunSet>> {
        let places: Vec<String> =
            (0..commits.len()).map(|index| format!("${}", index + 3)).collect();
        let text = format!(
            "SELECT json FROM wasmbench_run_sets WHERE machine = $1 AND config = $2 AND \
             commit_hash IN ({})",
            places.join(", ")
        );
        let query =
            sqlx::query_scalar(AssertSqlSafe(text)).bind(&model.machine).bind(&model.config);
        let rows: Vec<String> = commits
            .iter()
            .fold(query, |query, commit| query.bind(commit))
            .fetch_all(&self.pool)
            .await?;
        let mut found = rows
            .iter()
            .map(|json| serde_json::from_str(json))
            .collect::<Result<Vec<RunSet>, _>>()?;
        found.retain(|own| !own.dirty && !own.fingerprint.is_empty());
        Ok(found)
    }

    /// As they were given.
    pub async fn sources(&self, id: &str) -> Result<Vec<String>> {
        let query =
            sqlx::query_scalar("SELECT gzip FROM wasmbench_records WHERE run_set = $1 ORDER BY id");
        let rows: Vec<Vec<u8>> = query.bind(printable(id)).fetch_all(&self.pool).await?;
        rows.iter().map(|gzip| Ok(std::io::read_to_string(GzDecoder::new(&gzip[..]))?)).collect()
    }

    /// All records of some run sets as one.
    pub async fn combined(&self, ids: &[&str]) -> Result<Record> {
        let mut records = Vec::new();
        for id in ids {
            self.run_set(id).await?;
            for source in self.sources(id).await? {
                records.push(json::parse(&source, "a stored record")?);
            }
        }
        let empty = || Refusal(format!("the run set {} has no record yet", ids.join(", ")));
        Ok(combine::all(records).ok_or_else(empty)?)
    }
}
