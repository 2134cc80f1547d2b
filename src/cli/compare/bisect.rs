//! `bisect`: the first commit at which a case became worse, by the verdicts of `compare`.

use super::suites::{build_commit, measure};
use super::worktree::Worktree;
use crate::analysis::bisection::{self, Place};
use crate::cli::args::Shared;
use crate::cli::project::Project;
use crate::cli::recorder::Recorder;
use crate::cli::{Outcome, console, git};
use crate::os::interrupt;
use crate::record::{self, Bisection, Command, Commit, Comparison, Side, Verdict};
use crate::text;
use anyhow::{Context, Result, anyhow, ensure};

/// The two ends and the commit between them. Each builds on what the commit before it has left.
const CHECKOUTS: usize = 3;
const NEEDS_BOTH: &str = "GOOD and BAD must both build and have the cases; --keep gives them \
                          yours, as in --keep benches --keep Cargo.toml";

struct Checkout {
    worktree: Worktree,
    commit: String,
    /// `None` if it does not build.
    project: Option<Project>,
}

struct Bisector {
    shared: Shared,
    recorder: Recorder,
    /// From the one that was used longest ago.
    checkouts: Vec<Checkout>,
    skipped: Vec<String>,
}

pub fn bisect(ends: [&str; 2], shared: Shared) -> Result<Outcome> {
    let resolve = |name| {
        git::resolve(name).map_err(|_| {
            anyhow!("git does not know the revision {name}; check the name, or fetch it")
        })
    };
    let (good, bad) = (resolve(ends[0])?, resolve(ends[1])?);
    let line = git::line(&good, &bad)?;
    let recorder = Recorder::new(Command::Compare, &shared)?;
    let mut bisector = Bisector { shared, recorder, checkouts: Vec::new(), skipped: Vec::new() };

    let cases = bisector.compare(&good, &bad)?.context(NEEDS_BOTH)?;
    let worse = cases.iter().flat_map(|case| case.comparisons.iter().map(move |one| (case, one)));
    let worse = worse.filter(|(_, comparison)| comparison.verdict == Some(Verdict::Worse));
    let Some((case, moved)) = worse
        .max_by(|one, other| one.1.ratio.unwrap_or(0.0).total_cmp(&other.1.ratio.unwrap_or(0.0)))
    else {
        let is_judged = verdict(&Some(cases.clone())).is_some();
        bisector.recorder.with_cases(cases).finish()?;
        ensure!(is_judged, "no case has a verdict. {NEEDS_BOTH}");
        return Err(anyhow!(
            "no case is worse at {} than at {}, so there is nothing to find",
            ends[1],
            ends[0]
        ));
    };
    console::note(&format!(
        "following the {} of {}",
        moved.metric.name(),
        text::printable(&case.name)
    ));
    let (settings, selection) = (&mut bisector.shared.settings, &mut bisector.shared.cases);
    (settings.metric, settings.engine) =
        (Some(vec![moved.metric]), Some(vec![moved.subject.engine.clone()]));
    selection.names = vec![case.name.clone()];

    let (range, cases) = bisector.narrow(line, cases.clone())?;
    let Bisector { mut recorder, skipped, .. } = bisector;
    let commit =
        |hash: &String, side| Commit { hash: hash.clone(), side: Some(side), ..Commit::default() };
    let (first, last) = (&range[0], &range[range.len() - 1]);
    recorder.record.filtered = true;
    recorder.record.commits = vec![commit(last, Side::Head), commit(first, Side::Base)];
    let listed = git::git([
        "log",
        "--no-show-signature",
        "--format=%H %s",
        &format!("{first}..{last}"),
        "--",
    ])?;
    // Of a merge that is to blame itself, that would also list what it brings.
    let suspects = listed
        .lines()
        .take(if range.len() == 2 { 1 } else { usize::MAX })
        .map(str::to_owned)
        .collect();
    recorder.record.bisection = Some(Bisection { suspects, skipped });
    recorder.with_cases(cases).finish().map(|_| Outcome::Fine)
}

fn verdict(cases: &Option<Vec<record::Case>>) -> Option<&Comparison> {
    cases
        .iter()
        .flatten()
        .find_map(|case| case.comparisons.iter().find(|one| one.verdict.is_some()))
}

fn is_worse(cases: &Option<Vec<record::Case>>) -> bool {
    verdict(cases).is_some_and(|comparison| comparison.verdict == Some(Verdict::Worse))
}

impl Bisector {
    /// The last commit of `line` is worse than its first, as `cases` show. Returns a part of the
    /// line, or of a branch that it merges, of which the same has been measured.
    fn narrow(
        &mut self,
        line: Vec<String>,
        cases: Vec<record::Case>,
    ) -> Result<(Vec<String>, Vec<record::Case>)> {
        let (good, bad) = (&line[0], &line[line.len() - 1]);
        let (mut from, to) = bisection::search(line.len(), |index, left| {
            console::note(&format!(
                "trying {:.12}, one of {}",
                line[index],
                text::count(left, "commit")
            ));
            let since_good = self.compare(good, &line[index])?;
            let is_noisy =
                verdict(&since_good).is_some_and(|comparison| comparison.metric.is_noisy());
            let until_bad = if is_noisy { self.compare(&line[index], bad)? } else { None };
            Ok(Place::of(verdict(&since_good), verdict(&until_bad)))
        })?;
        let mut step = self.compare(&line[from], &line[to])?;
        if !is_worse(&step) {
            console::note("no single commit shows the change, so this looks for where it starts");
            (from, _) = bisection::search(to + 1, |index, _| {
                let cases = self.compare(&line[index], &line[to])?;
                Ok(verdict(&cases)
                    .map(|_| if is_worse(&cases) { Place::Before } else { Place::After }))
            })?;
            step = self.compare(&line[from], &line[to])?;
        }
        let Some(step) = is_worse(&step).then_some(step).flatten() else {
            return Ok((line, cases));
        };
        let parents = git::git(["rev-parse", &format!("{}^@", line[to])])?;
        for merged in parents.lines().filter(|parent| to == from + 1 && *parent != line[from]) {
            let Ok(fork) = git::git(["merge-base", &line[from], merged]) else { continue };
            let on_branch = self.compare(&fork, merged)?;
            let is_clear =
                verdict(&on_branch).is_some_and(|one| one.verdict != Some(Verdict::Inconclusive));
            if let Some(cases) = is_worse(&on_branch).then_some(on_branch).flatten() {
                return self.narrow(git::line(&fork, merged)?, cases);
            } else if !is_clear {
                return Ok((vec![line[from].clone(), merged.into(), line[to].clone()], step));
            }
        }
        Ok((line[from..=to].to_vec(), step))
    }

    /// `None` if one of the two does not build, or lacks the cases.
    fn compare(&mut self, base: &str, head: &str) -> Result<Option<Vec<record::Case>>> {
        let Some((before, after)) = self.built(base)?.zip(self.built(head)?) else {
            return Ok(None);
        };
        let mut recorder = self.recorder.inner(Command::Compare);
        let measured = measure(Some(&before), &after, &self.shared, &mut recorder);
        ensure!(!interrupt::requested(), "interrupted");
        let cases = measured
            .inspect_err(|error| console::warning(&format!("{error:#}")))
            .ok()
            .map(|_| recorder.into_record().cases);
        if verdict(&cases).is_none() {
            let mut variants = cases.iter().flatten().flat_map(|case| &case.variants);
            let base_fails =
                variants.any(|own| own.side == Some(Side::Base) && own.status.is_failure());
            let is_base = base_fails || self.skipped.iter().any(|commit| commit == base);
            self.skip(if is_base { base } else { head }, "it gives no verdict");
        }
        Ok(cases)
    }

    fn built(&mut self, commit: &str) -> Result<Option<Project>> {
        let place = self.checkouts.iter().position(|checkout| checkout.commit == commit);
        let checkout = match place {
            Some(place) => self.checkouts.remove(place),
            None => {
                let worktree = match self.checkouts.len() {
                    CHECKOUTS => self.checkouts.remove(0).worktree,
                    count => Worktree::new(&self.shared.scratch.join(format!("worktree-{count}")))?,
                };
                let built = build_commit(&worktree, commit, &self.shared)?;
                ensure!(!interrupt::requested(), "interrupted");
                let project =
                    built.inspect_err(|error| self.skip(commit, &format!("{error:#}"))).ok();
                Checkout { worktree, commit: commit.into(), project }
            }
        };
        Ok(self.checkouts.push_mut(checkout).project.clone())
    }

    fn skip(&mut self, commit: &str, why: &str) {
        if !self.skipped.iter().any(|known| known == commit) {
            console::note(&format!("skipping {commit:.12}: {why}"));
            self.skipped.push(commit.into());
        }
    }
}
