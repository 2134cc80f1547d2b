//! A temporary checkout of the base, which is built just like the user's own.

use crate::cli::git::{self, git_bytes, git_in};
use crate::files;
use anyhow::{Context, Result};
use std::ffi::OsStr;
use std::fs;
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::symlink;
use std::path::{Path, PathBuf};

/// What Cargo and rustup look for in every folder above the one that they run in.
const SETTINGS: [&str; 4] =
    [".cargo/config.toml", ".cargo/config", "rust-toolchain.toml", "rust-toolchain"];

/// A commit, checked out beside the user's own files until this is dropped.
pub struct Worktree {
    pub(super) root: PathBuf,
    /// Of the user's checkout.
    pub(super) own_root: PathBuf,
}

impl Worktree {
    /// Below `folder`, it has the whole path of the user's checkout. It is empty at first.
    pub fn new(folder: &Path) -> Result<Self> {
        let own_root =
            git_bytes(["rev-parse", "--show-toplevel"]).context("this needs a git checkout")?;
        let own_root = PathBuf::from(OsStr::from_bytes(&own_root));
        let worktree = Self { root: folder.join(own_root.strip_prefix("/")?), own_root };
        git_in(
            ".".as_ref(),
            &["worktree", "add", "--quiet", "--detach", "--no-checkout"],
            &[&worktree.root],
        )?;
        Ok(worktree)
    }

    /// Only the cache of Cargo stays, since `make` would take an older output for current.
    /// `kept` come from the user's files.
    pub fn check_out(&self, commit: &str, kept: &[PathBuf]) -> Result<()> {
        git_in(&self.root, &["checkout", "--quiet", "--force", "--detach", commit], &[])
            .and_then(|_| git_in(&self.root, &["clean", "-qfdx", "-e", "target"], &[]))
            .with_context(|| format!("cannot check out {commit:.12}"))?;
        add_submodules(&self.root, &self.own_root)
            .context("cannot check out the base's submodules")?;
        for path in kept {
            let copy = self.counterpart(path)?;
            // A link would lead the copying out of this checkout.
            let above = copy.ancestors().take_while(|above| *above != self.root);
            above.filter(|above| above.is_symlink()).last().map(fs::remove_file).transpose()?;
            replace(&copy, path)
                .with_context(|| format!("cannot copy {} for --keep", path.display()))?;
        }
        let folder =
            self.root.ancestors().nth(self.own_root.iter().count() - 1).unwrap_or(&self.root);
        self.link_settings(folder).context("cannot give the base your Cargo settings")
    }

    /// Those that no commit can hold, because they lie above the checkout or git ignores them.
    fn link_settings(&self, folder: &Path) -> Result<()> {
        let here = std::env::current_dir()?.canonicalize()?;
        let cargo_home = crate::build::tool::cargo_home().and_then(|path| path.canonicalize().ok());
        let files = here.ancestors().flat_map(|above| SETTINGS.map(|name| above.join(name)));
        // Cargo reads the file in its home wherever it runs.
        for file in files.filter(|file| file.is_file() && file.parent() != cargo_home.as_deref()) {
            let is_local = !file.starts_with(&self.own_root) || git::ignores(&file);
            let link = folder.join(file.strip_prefix("/")?);
            if is_local && !link.exists() {
                fs::create_dir_all(link.parent().unwrap_or(folder))?;
                symlink(&file, link)?;
            }
        }
        Ok(())
    }

    /// The base's counterpart of a path in the user's checkout.
    pub fn counterpart(&self, path: &Path) -> Result<PathBuf> {
        let absolute = std::path::absolute(Path::new(".").join(path))?;
        // It may not exist before the build, but some folder above it does.
        let existing = absolute.ancestors().find(|above| above.is_dir()).unwrap_or(&absolute);
        let real = existing.canonicalize()?.join(absolute.strip_prefix(existing)?);
        let below = real.strip_prefix(&self.own_root);
        Ok(self.root.join(below.with_context(|| {
            format!("{} is outside this git checkout, so it has no base", path.display())
        })?))
    }
}

impl Drop for Worktree {
    fn drop(&mut self) {
        // If this fails, the files still go with the private folder, and git prunes the rest.
        let _ = git_in(".".as_ref(), &["worktree", "remove", "--force", "--force"], &[&self.root]);
    }
}

/// Makes `copy` hold the files of `original`, apart from what builds have left in either.
fn replace(copy: &Path, original: &Path) -> Result<()> {
    let files_in = |top| {
        let is_source = |entry: &walkdir::DirEntry| {
            // In a submodule, `.git` is a file on one side and a folder on the other.
            let is_folder = entry.file_type().is_dir() || entry.file_name() == ".git";
            entry.depth() == 0 || !(is_folder && files::is_ignored(entry.file_name()))
        };
        walkdir::WalkDir::new(top)
            .into_iter()
            .filter_entry(is_source)
            .filter(|entry| !entry.as_ref().is_ok_and(|entry| entry.file_type().is_dir()))
    };
    files_in(copy).flatten().try_for_each(|entry| fs::remove_file(entry.path()))?;
    for entry in files_in(original) {
        let entry = entry?;
        let place: PathBuf = copy.join(entry.path().strip_prefix(original)?).components().collect();
        fs::create_dir_all(place.with_file_name(""))?;
        if entry.path_is_symlink() {
            symlink(entry.path().read_link()?, place)?
        } else {
            _ = fs::copy(entry.path(), place)?
        }
    }
    Ok(())
}

/// Takes each from the user's own copy, which needs no network. `git submodule init` would write
/// into the user's configuration.
fn add_submodules(base: &Path, own: &Path) -> Result<()> {
    if !base.join(".gitmodules").exists() {
        return Ok(());
    }
    let index = git_in(base, &["ls-files", "--stage", "-z"], &[])?;
    for entry in index.split(|byte| *byte == 0).filter_map(|own| own.strip_prefix(b"160000 ")) {
        let Some(tab) = entry.iter().position(|byte| *byte == b'\t') else { continue };
        let commit = String::from_utf8_lossy(&entry[..tab]);
        let commit = commit.split(' ').next().unwrap_or_default();
        let path = Path::new(OsStr::from_bytes(&entry[tab + 1..]));
        let (copy, source) = (base.join(path), own.join(path));
        if source.join(".git").exists() && git_in(&source, &["cat-file", "-e", commit], &[]).is_ok()
        {
            check_out_from(&source, commit, &copy)?;
            add_submodules(&copy, &source)?;
        } else {
            let update = ["-c", "submodule.active=.", "submodule", "update", "--recursive", "--"];
            let fetched = git_in(base, &update, &[path]);
            // The head is built without it too.
            let is_unused = source.read_dir().is_ok_and(|mut entries| entries.next().is_none());
            if !is_unused {
                fetched?;
            }
        }
    }
    Ok(())
}

/// The new repository borrows the objects of the other, and so also reaches a commit on no branch.
fn check_out_from(source: &Path, commit: &str, copy: &Path) -> Result<()> {
    let source_file = |name| -> Result<PathBuf> {
        let path = git_in(source, &["rev-parse", "--git-path", name], &[])?;
        Ok(source.join(OsStr::from_bytes(&path)))
    };
    git_in(copy, &["init", "--quiet"], &[])?;
    let objects = source_file("objects")?;
    fs::write(copy.join(".git/objects/info/alternates"), objects.as_os_str().as_bytes())?;
    if let Ok(shallow) = fs::read(source_file("shallow")?) {
        fs::write(copy.join(".git/shallow"), shallow)?;
    }
    git_in(copy, &["checkout", "--quiet", "--detach", commit], &[]).map(drop)
}
