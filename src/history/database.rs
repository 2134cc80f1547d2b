//! Opens SQLite or PostgreSQL, and brings its tables up to date.
//!
//! Columns are only what is searched or sorted by, and never null: sqlx's common driver handles few
//! types alike on both. The rest is JSON.

use anyhow::{Context, Result, anyhow, bail, ensure};
use sqlx::any::AnyPoolOptions;
use sqlx::{Any, AnyConnection, AnyPool, AssertSqlSafe, Connection, Transaction};
use std::path::{Path, PathBuf};
use std::time::Duration;
use url::Url;

const DEFAULT_FILE: &str = ".wasmbench/history.db";
const VARIABLE: &str = "WASMBENCH_DB";
const CONNECT_TIMEOUT: Duration = Duration::from_secs(15);

/// Version N is made by the first N of these. A released one never changes.
const MIGRATIONS: [&str; 1] = [include_str!("migration-1.sql")];

/// It has no `Debug`, and its `Display` leaves out the password.
#[derive(Clone)]
pub enum Address {
    File(PathBuf),
    Server(Url),
}

impl Address {
    /// From `--db`, the environment, or the nearest default file from here up.
    pub fn new(named: Option<&str>) -> Result<Self> {
        let named = named
            .map(str::to_owned)
            .or(std::env::var(VARIABLE).ok())
            .filter(|text| !text.is_empty());
        let Some(text) = named else {
            let here = std::env::current_dir()?;
            let found = here
                .ancestors()
                .map(|folder| folder.join(DEFAULT_FILE))
                .find(|file| file.is_file());
            return Ok(Self::File(found.unwrap_or(DEFAULT_FILE.into())));
        };
        match text.split_once("://") {
            Some(("sqlite", path)) => Ok(Self::File(path.into())),
            Some(("postgres" | "postgresql", _)) => {
                Ok(Self::Server(Url::parse(&text).map_err(|error| {
                    anyhow!(
                        "the database's address is not a valid URL ({error}); write special \
                         characters in a password as %XX"
                    )
                })?))
            }
            None if !is_mistyped_address(&text) => Ok(Self::File(text.into())),
            _ => bail!("--db takes a file for SQLite, or postgres://USER@HOST/NAME"),
        }
    }
}

/// As a file's name, its password would be shown.
fn is_mistyped_address(text: &str) -> bool {
    text.contains("password=")
        || text.split_once(':').is_some_and(|(scheme, rest)| {
            matches!(scheme, "postgres" | "postgresql" | "sqlite") || rest.contains('@')
        })
}

impl std::fmt::Display for Address {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        match self {
            Self::File(path) => path.display().fmt(f),
            // An unescaped `/` or `#` in a password moves part of it to where the host or name would be.
            Self::Server(url) if url[url::Position::BeforeHost..].contains('@') => {
                f.write_str("PostgreSQL")
            }
            Self::Server(url) => write!(
                f,
                "postgres://{}",
                &url[url::Position::BeforeHost..url::Position::AfterPath]
            ),
        }
    }
}

#[derive(Clone)]
pub struct Store {
    pub(super) pool: AnyPool,
    is_sqlite: bool,
}

impl Store {
    /// Only with `may_create` does a missing file become an empty database.
    pub async fn open(address: &Address, may_create: bool) -> Result<Self> {
        let opened =
            tokio::time::timeout(8 * CONNECT_TIMEOUT, Self::connect(address, may_create)).await;
        opened
            .unwrap_or(Err(anyhow!("it stays locked")))
            .with_context(|| format!("cannot use the history in {address}"))
    }

    async fn connect(address: &Address, may_create: bool) -> Result<Self> {
        sqlx::any::install_default_drivers();
        let (url, is_sqlite) = match address {
            Address::File(path) => (file_url(path, may_create)?, true),
            Address::Server(url) => (url.to_string(), false),
        };
        // The pool would try a refused connection again until its time is up, and hide the cause.
        let first = tokio::time::timeout(CONNECT_TIMEOUT, AnyConnection::connect(&url)).await;
        first.context("it does not answer")?.map_err(|error| anyhow!("{error}"))?.close().await?;
        let options =
            AnyPoolOptions::new().max_connections(4).after_connect(move |connection, _| {
                let patience = if is_sqlite {
                    "PRAGMA busy_timeout = 100000"
                } else {
                    "SET lock_timeout = 100000"
                };
                Box::pin(async move { sqlx::query(patience).execute(connection).await.map(drop) })
            });
        let store = Self {
            pool: options.acquire_timeout(8 * CONNECT_TIMEOUT).connect(&url).await?,
            is_sqlite,
        };
        store.migrate().await?;
        Ok(store)
    }

    /// SQLite refuses at once, whatever its timeout, a reader that turns writer while another writes.
    /// PostgreSQL does much the same at a stricter level, which a server may have as its default.
    pub(super) async fn begin_writing(&self) -> Result<Transaction<'static, Any>> {
        Ok(self
            .pool
            .begin_with(if self.is_sqlite {
                "BEGIN IMMEDIATE"
            } else {
                "BEGIN ISOLATION LEVEL READ COMMITTED"
            })
            .await?)
    }

    /// Fails if nothing can be saved. It changes nothing.
    pub async fn try_writing(&self) -> Result<()> {
        let mut transaction = self.begin_writing().await?;
        let write = sqlx::query("INSERT INTO wasmbench_versions VALUES (0)");
        write.execute(&mut *transaction).await?;
        Ok(transaction.rollback().await?)
    }

    async fn migrate(&self) -> Result<()> {
        const VERSION: &str = "SELECT COALESCE(MAX(version), 0) FROM wasmbench_versions";
        let missing = |version: i64| {
            let done = usize::try_from(version).ok().filter(|done| *done <= MIGRATIONS.len());
            let newer = || {
                format!(
                    "it has version {version}, from a newer wasmbench, and was left as it is; \
                     upgrade this one"
                )
            };
            done.map(|done| (version + 1..).zip(&MIGRATIONS[done..])).with_context(newer)
        };
        // If this fails for another reason than a missing table, that shows again below.
        if let Ok(version) = sqlx::query_scalar(VERSION).fetch_one(&self.pool).await
            && missing(version)?.next().is_none()
        {
            return Ok(());
        }
        let mut transaction = self.begin_writing().await?;
        if !self.is_sqlite {
            sqlx::query("SELECT 1 FROM pg_advisory_xact_lock(7761736)")
                .execute(&mut *transaction)
                .await?;
        }
        sqlx::query("CREATE TABLE IF NOT EXISTS wasmbench_versions (version BIGINT PRIMARY KEY)")
            .execute(&mut *transaction)
            .await?;
        for (version, script) in
            missing(sqlx::query_scalar(VERSION).fetch_one(&mut *transaction).await?)?
        {
            let script =
                if self.is_sqlite { script.replace("BYTEA", "BLOB") } else { script.to_string() };
            sqlx::raw_sql(AssertSqlSafe(script)).execute(&mut *transaction).await?;
            sqlx::query("INSERT INTO wasmbench_versions VALUES ($1)")
                .bind(version)
                .execute(&mut *transaction)
                .await?;
        }
        Ok(transaction.commit().await?)
    }
}

fn file_url(path: &Path, may_create: bool) -> Result<String> {
    let absolute = std::path::absolute(path)?;
    ensure!(absolute.to_str().is_some(), "its full path is not UTF-8; name another with --db");
    if !path.exists() {
        ensure!(
            may_create,
            "there is none yet; start one with `wasmbench run PATH --save`, or name another with \
             --db"
        );
        std::fs::create_dir_all(path.parent().unwrap_or(path))?;
        if path == Path::new(DEFAULT_FILE) {
            std::fs::write(path.with_file_name(".gitignore"), "*\n")?;
        }
    }
    ensure!(!path.is_dir(), "it is a folder; name a file");
    let url = Url::from_file_path(absolute).map_err(|()| anyhow!("its path cannot be used"))?;
    Ok(format!("sqlite://{}?mode=rwc", url.path()))
}
