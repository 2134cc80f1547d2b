//! Writes run sets and records. Each write is one transaction, and can safely be repeated.

use super::run_set::Figures;
use super::{RunSet, Store};
use crate::record::{Record, json};
use crate::text::{self, printable};
use anyhow::Result;
use flate2::Compression;
use flate2::write::GzEncoder;
use serde::{Deserialize, Serialize};
use sqlx::{AnyConnection, AssertSqlSafe};
use std::io::Write;

/// Far below what either database allows of parameters.
const ROWS_PER_STATEMENT: usize = 500;

#[derive(Debug, Serialize, Deserialize)]
pub struct Saved {
    pub run_set: String,
    /// False if the record was there already, and nothing changed.
    pub is_new: bool,
}

/// The request is at fault, and not the database.
#[derive(Debug, thiserror::Error)]
#[error("{0}")]
pub struct Refusal(pub String);

impl Store {
    /// Adds a run set with these records, as JSON. What is there already stays as it is.
    pub async fn create(&self, run_set: &RunSet, records: &[String]) -> Result<()> {
        let mut transaction = self.begin_writing().await?;
        insert_run_set(&mut transaction, run_set).await?;
        for source in records {
            add(&mut transaction, &run_set.id, source, &json::parse(source, "a record")?).await?;
        }
        Ok(transaction.commit().await?)
    }

    /// `source` is the record's JSON, which is kept whole, with any fields that we do not know.
    pub async fn save(&self, source: &str, run_set: Option<&str>) -> Result<Saved> {
        let record = json::parse(source, "this").map_err(|error| Refusal(format!("{error:#}")))?;
        if record.tuning.is_some() {
            return Err(Refusal(
                "history holds one build of a commit, and `tune` makes many".into(),
            )
            .into());
        }
        let mut transaction = self.begin_writing().await?;
        let new = RunSet::for_record(&record);
        if run_set.is_none() {
            insert_run_set(&mut transaction, &new).await?;
        }
        let saved = add(&mut transaction, run_set.unwrap_or(&new.id), source, &record).await?;
        if run_set.is_some_and(|id| id != saved.run_set) {
            let other = saved.run_set;
            return Err(Refusal(format!("it is already in another run set, {other}")).into());
        }
        if saved.is_new { transaction.commit().await } else { transaction.rollback().await }?;
        Ok(saved)
    }
}

async fn insert_run_set(connection: &mut AnyConnection, own: &RunSet) -> Result<()> {
    let query = sqlx::query(
        "INSERT INTO wasmbench_run_sets VALUES ($1, $2, $3, $4, $5, $6, $7) ON CONFLICT DO NOTHING",
    );
    let query = query
        .bind(&own.id)
        .bind(&own.machine)
        .bind(&own.config)
        .bind(&own.branch)
        .bind(&own.commit);
    query.bind(own.created_ms).bind(serde_json::to_string(own)?).execute(connection).await?;
    Ok(())
}

async fn add(
    connection: &mut AnyConnection,
    id: &str,
    source: &str,
    record: &Record,
) -> Result<Saved> {
    // Writing to the row has PostgreSQL make other jobs wait for it.
    let lock = sqlx::query_scalar(
        "UPDATE wasmbench_run_sets SET json = json WHERE id = $1 RETURNING json",
    );
    let stored: Option<String> = lock.bind(printable(id)).fetch_optional(&mut *connection).await?;
    let mut run_set: RunSet =
        serde_json::from_str(&stored.ok_or_else(|| super::query::no_such_run_set(id))?)?;
    run_set.admit(record).map_err(Refusal)?;

    // Two copies of a record may be laid out differently.
    let (record_id, sha256) =
        (printable(&record.id), text::sha256(serde_json::to_string(record)?.as_bytes())?);
    let mut gzip = GzEncoder::new(Vec::new(), Compression::fast());
    gzip.write_all(source.as_bytes())?;
    let insert = sqlx::query(
        "INSERT INTO wasmbench_records VALUES ($1, $2, $3, $4, $5, $6) ON CONFLICT DO NOTHING",
    );
    let insert = insert.bind(&record_id).bind(id).bind(&sha256).bind(record.cases.len() as i64);
    let insert = insert
        .bind(record.cases.iter().filter(|case| case.has_failed()).count() as i64)
        .bind(gzip.finish()?);
    if insert.execute(&mut *connection).await?.rows_affected() == 0 {
        let known = sqlx::query_as("SELECT run_set, sha256 FROM wasmbench_records WHERE id = $1");
        let (run_set, known_sha256): (String, String) =
            known.bind(&record_id).fetch_one(connection).await?;
        if known_sha256 != sha256 {
            return Err(Refusal(format!(
                "the run set {run_set} already has another record with the id {record_id}; \
                 measure again"
            ))
            .into());
        }
        return Ok(Saved { run_set, is_new: false });
    }

    let update = sqlx::query("UPDATE wasmbench_run_sets SET json = $1 WHERE id = $2");
    update.bind(serde_json::to_string(&run_set)?).bind(id).execute(&mut *connection).await?;
    for cases in record.cases.chunks(ROWS_PER_STATEMENT) {
        let row = |index: usize| {
            format!("($1, $2, ${}, $3, $4, $5, $6, ${})", 7 + 2 * index, 8 + 2 * index)
        };
        let rows: Vec<String> = (0..cases.len()).map(row).collect();
        let mut insert = sqlx::query(AssertSqlSafe(format!(
            "INSERT INTO wasmbench_results VALUES {}",
            rows.join(", ")
        )));
        insert = insert
            .bind(&run_set.config)
            .bind(&run_set.branch)
            .bind(run_set.commit_time)
            .bind(run_set.created_ms);
        insert = insert.bind(id).bind(printable(&record.finished));
        for case in cases {
            insert =
                insert.bind(printable(&case.name)).bind(serde_json::to_string(&Figures::of(case))?);
        }
        insert.execute(&mut *connection).await?;
    }
    Ok(Saved { run_set: id.into(), is_new: true })
}
