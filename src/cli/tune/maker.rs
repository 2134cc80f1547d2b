//! Makes one build of the suite, and keeps a private copy of it.

use crate::build::{BUILT_BY_EXTENSION, Options, Product, tool, wasm_opt};
use crate::cli::args::Shared;
use crate::cli::project::{Project, Retuned};
use crate::files;
use crate::suite::copies::Copies;
use crate::suite::{Case, Loading, Location, Problem, Suite};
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

    pub ship: Option<&'a Path>,

    /// The user's own suite with all its cases, whose names the others take.
    pub model: Option<Suite>,
    /// The compiler and flags of the user's own build.
    pub built_by: String,
    pub compiled: Vec<(Recipe, Result<Made, String>)>,
}

impl<'a> Maker<'a> {
    pub fn new(project: Project, shared: &'a Shared, ship: Option<&'a Path>) -> Self {
        Self { project, shared, ship, model: None, compiled: Vec::new(), built_by: String::new() }
    }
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

    fn built(&self, mut project: Project, recipe: &Recipe, only_shipped: bool) -> Result<Project> {
        let is_repeated =
            only_shipped || !self.compiled.is_empty() || self.shared.asked.profiling.is_some();
        project.retuned =
            Some(Retuned { options: recipe.options.clone(), only_shipped, is_repeated });
        project.compile(self.shared, false)?;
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
        let mut suite = built.open(self.shared, Loading::Never, false)?;
        match &self.model {
            Some(model) if model.is_lone_module() && suite.is_lone_module() => {
                suite.rename_after(model)
            }
            Some(_) => {}
            None => self.model = Some(built.open(self.shared, Loading::Never, false)?),
        }
        let selection = self.shared.cases.selection()?;
        let names = selection
            .own_share(&selection.matching(&suite.names().collect(), &suite.hiding_cases())?);
        let cases = suite.take(&names)?;
        if let Some(Err(Problem::Unbuilt(failure))) =
            cases.iter().find(|case| case.hides_cases()).map(|case| &case.drive)
        {
            anyhow::bail!("{failure}");
        }
        if self.compiled.is_empty() {
            let note = |case: &Case| {
                files::read_text(&case.code.file().with_added_extension(BUILT_BY_EXTENSION)).ok()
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
        let copies = Copies { folder: tempfile::tempdir_in(&self.shared.scratch)?.keep(), convert };
        let mut cases = made.cases;
        for case in cases.values_mut().filter(|case| case.drive.is_ok()) {
            *case = copies.of_case(case)?;
        }
        let shipped = match made.ships_cases {
            true => cases
                .values()
                .filter(|case| case.drive.is_ok())
                .flat_map(|case| case.code.modules())
                .collect(),
            false => made.shipped.iter().map(|file| copies.of_file(file)).collect::<Result<_>>()?,
        };
        Ok(Made { cases, shipped, ..made })
    }
}
