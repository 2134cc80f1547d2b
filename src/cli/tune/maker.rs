//! Makes one build of the suite, and keeps a private copy of it.

use crate::build::{BUILT_BY_EXTENSION, Options, Product, tool, wasm_opt};
use crate::cli::args::Shared;
use crate::cli::project::{Project, Retuned};
use crate::files;
use crate::suite::snapshot::Snapshot;
use crate::suite::{Case, Loading, Location, Problem, Settings, Suite};
use anyhow::{Context, Result, anyhow, ensure};
use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};

/// All that decides what the compiler makes.
#[derive(Clone, PartialEq)]
pub struct Recipe {
    pub options: Options,
    /// With its folder.
    pub command: Option<(String, PathBuf)>,
    pub other_suite: Option<PathBuf>,
}

#[derive(Clone)]
pub struct Made {
    pub cases: BTreeMap<String, Case>,
    /// What the size is taken of.
    pub shipped: BTreeSet<PathBuf>,
    /// Those are the very modules that hold the cases.
    pub ships_cases: bool,
}

pub struct Maker<'a> {
    pub project: Project,
    pub shared: &'a Shared,
    pub flags: &'a Settings,
    pub ship: Option<&'a Path>,
    pub scratch: &'a Path,
    /// The user's own suite with all its cases, whose names the others take.
    pub model: Option<Suite>,
    /// The compiler and flags of the user's own build.
    pub built_by: String,
    pub compiled: Vec<(Recipe, Result<Made, String>)>,
}

impl Maker<'_> {
    pub fn has_compiled(&self, recipe: &Recipe) -> bool {
        self.compiled.iter().any(|(known, _)| known == recipe)
    }

    pub fn make(&mut self, recipe: &Recipe, wasm_opt_flags: Option<&str>) -> Result<Made> {
        if !self.has_compiled(recipe) {
            let made = self.compile(recipe).map_err(|error| format!("{error:#}"));
            self.compiled.push((recipe.clone(), made));
        }
        let (_, made) =
            self.compiled.iter().find(|(known, _)| known == recipe).context("it was not built")?;
        let made = made.clone().map_err(|cause| anyhow!(cause))?;
        match wasm_opt_flags {
            Some(flags) => self.copy(made, &|input, output| wasm_opt::run(flags, input, output)),
            None => Ok(made),
        }
    }

    fn private_folder(&self) -> Result<PathBuf> {
        Ok(tempfile::tempdir_in(self.scratch)?.keep())
    }

    fn built(&self, mut project: Project, recipe: &Recipe, only_shipped: bool) -> Result<Project> {
        let is_repeated = only_shipped || !self.compiled.is_empty();
        project.retuned =
            Some(Retuned { options: recipe.options.clone(), only_shipped, is_repeated });
        project.compile(self.shared, self.flags, Path::new(""), false, self.scratch)?;
        Ok(project)
    }

    fn compile(&mut self, recipe: &Recipe) -> Result<Made> {
        if let Some((command, folder)) = &recipe.command {
            tool::shell(command, &Path::new(".").join(folder), |_| {})?;
        }
        let mut project = self.project.clone();
        if let Some(path) = &recipe.other_suite {
            project.locations = vec![Location::Path(path.clone())];
        }
        let built = self.built(project.clone(), recipe, false)?;
        let mut suite =
            built.open(self.shared, self.flags, self.private_folder()?, Loading::Never)?;
        match &self.model {
            Some(model) if model.is_lone_module() && suite.is_lone_module() => {
                suite.rename_after(model)
            }
            Some(_) => {}
            None => {
                self.model = Some(built.open(
                    self.shared,
                    self.flags,
                    self.private_folder()?,
                    Loading::Never,
                )?)
            }
        }
        let broken: Vec<String> = suite.unseen().map(str::to_owned).collect();
        let selection = self.shared.cases.selection()?;
        let mut names =
            selection.matching(&suite.names().collect()).map(|all| selection.own_share(&all));
        if !broken.is_empty() && !self.compiled.is_empty() {
            names = Ok(broken.iter().cloned().collect());
        }
        let cases = suite.take(&names?)?;
        if let Some(Err(Problem::Unbuilt(failure))) =
            cases.iter().find(|case| broken.contains(&case.name)).map(|case| &case.drive)
        {
            anyhow::bail!("{failure}");
        }
        if self.compiled.is_empty() {
            let note = |case: &Case| {
                files::read_text(&case.module.with_added_extension(BUILT_BY_EXTENSION)).ok()
            };
            self.built_by = cases.iter().find_map(note).unwrap_or_default().trim().to_owned();
        }
        let shipped = self.shipped(project, recipe)?;
        let cases = cases.into_iter().map(|case| (case.name.clone(), case)).collect();
        let made = Made { cases, ships_cases: shipped.is_empty(), shipped };
        self.copy(made, &|input, output| Ok(std::fs::copy(input, output).map(drop)?))
    }

    /// It is empty where the cases' own modules are what is shipped.
    fn shipped(&self, mut project: Project, recipe: &Recipe) -> Result<BTreeSet<PathBuf>> {
        let mut only_cdylibs = true;
        if let Some(path) = self.ship {
            if !crate::build::is_source(path) {
                ensure!(path.is_file(), "--ship names {}, which is no file", path.display());
                return Ok([path.to_owned()].into());
            }
            (project.locations, only_cdylibs) =
                (vec![Location::Path(path.to_owned())], !crate::build::is_c_or_cpp(path));
        }
        let built = self.built(project, recipe, only_cdylibs)?;
        let module = |product: &Product| {
            product.module.clone().map_err(|failure| anyhow!("in what it ships, {failure}"))
        };
        built.locations.iter().flat_map(Location::products).map(module).collect()
    }

    fn copy(&self, made: Made, convert: &dyn Fn(&Path, &Path) -> Result<()>) -> Result<Made> {
        let snapshot = Snapshot { folder: self.private_folder()?, convert };
        let (mut cases, mut shipped) = (BTreeMap::new(), BTreeSet::new());
        for (name, case) in made.cases {
            let (case, modules) =
                if case.drive.is_ok() { snapshot.of_case(&case)? } else { (case, Vec::new()) };
            cases.insert(name, case);
            shipped.extend(modules);
        }
        if !made.ships_cases {
            shipped =
                made.shipped.iter().map(|file| snapshot.of_file(file)).collect::<Result<_>>()?;
        }
        Ok(Made { cases, shipped, ships_cases: made.ships_cases })
    }
}
