CREATE TABLE wasmbench_run_sets (
  id TEXT PRIMARY KEY,
  machine TEXT NOT NULL,
  config TEXT NOT NULL,
  branch TEXT NOT NULL,
  commit_hash TEXT NOT NULL,
  created_ms BIGINT NOT NULL,
  json TEXT NOT NULL
);
CREATE INDEX wasmbench_run_sets_by_commit ON wasmbench_run_sets (commit_hash, machine, config);
CREATE INDEX wasmbench_run_sets_by_branch ON wasmbench_run_sets (branch, created_ms);
CREATE INDEX wasmbench_run_sets_by_age ON wasmbench_run_sets (created_ms);

-- Each record whole, as gzipped JSON. Everything below can be made again from these.
CREATE TABLE wasmbench_records (
  id TEXT PRIMARY KEY,
  run_set TEXT NOT NULL REFERENCES wasmbench_run_sets,
  sha256 TEXT NOT NULL,
  cases BIGINT NOT NULL,
  failed BIGINT NOT NULL,
  gzip BYTEA NOT NULL
);
CREATE INDEX wasmbench_records_by_run_set ON wasmbench_records (run_set, cases, failed);

-- A row per case and record. It repeats what a timeline is ordered by, so that reading the end of
-- one takes no longer as history grows.
CREATE TABLE wasmbench_results (
  config TEXT NOT NULL,
  branch TEXT NOT NULL,
  name TEXT NOT NULL,
  commit_time BIGINT NOT NULL,
  created_ms BIGINT NOT NULL,
  run_set TEXT NOT NULL,
  finished TEXT NOT NULL,
  json TEXT NOT NULL
);
CREATE INDEX wasmbench_results_by_case ON wasmbench_results (config, branch, name, commit_time, created_ms);
CREATE INDEX wasmbench_results_by_run_set ON wasmbench_results (run_set);
