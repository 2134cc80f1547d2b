//! What a guest gets: its arguments, variables, input and folders.

use super::workspace::Workspace;
use crate::suite::expectation::Expectation;
use crate::suite::{Case, Grant};
use crate::worker::protocol::{Guest, Preopen, WirePath};
use anyhow::Result;
use std::path::Path;

/// `folder` is the variant's own, and `scratch` holds those of all variants.
pub fn guest(
    case: &Case,
    expectation: Option<&Expectation>,
    is_sandboxed: bool,
    folder: &Path,
    scratch: &Path,
) -> Result<(Guest, Option<Workspace>)> {
    let (settings, own_folder) = (&case.settings, case.folder());
    let mut grants = settings.dirs.clone().unwrap_or_default();
    if grants.is_empty() && expectation.is_some_and(|expectation| !expectation.files.is_empty()) {
        grants.push(case.own_folder_grant());
    }
    let root = folder.join("files");
    let workspace = (!grants.is_empty())
        .then(|| Workspace::new(root, &grants, own_folder, scratch))
        .transpose()?;
    let mut dirs = Vec::new();
    let name = case.module.file_name().unwrap_or_default().to_string_lossy().into_owned();
    let mut args: Vec<String> =
        [name].into_iter().chain(settings.args.clone().unwrap_or_default()).collect();
    let mut env = settings.env.clone();
    if let Some(workspace) = &workspace {
        for Grant { guest, .. } in &grants {
            dirs.push(Preopen {
                host: WirePath::new(&workspace.host_path(guest)),
                guest: guest.clone(),
                writable: true,
            });
        }
        // A twin would take an absolute guest path for the real one, and write there.
        let is_granted = |text: &str| {
            text.starts_with('/') && grants.iter().any(|g| Path::new(text).starts_with(&g.guest))
        };
        for text in
            args.iter_mut().chain(env.values_mut()).filter(|text| !is_sandboxed && is_granted(text))
        {
            *text = workspace.host_path(text).to_string_lossy().into_owned();
        }
    }
    if workspace
        .as_ref()
        .is_none_or(|workspace| dirs.iter().all(|dir| dir.host.path() != workspace.root))
    {
        dirs.insert(
            0,
            Preopen { host: WirePath::new(own_folder), guest: ".".into(), writable: false },
        );
    }
    if let Some(stdin) = &settings.stdin {
        anyhow::ensure!(
            stdin.is_file(),
            "its input {} is not a regular file, which every call could read anew",
            stdin.display()
        );
    }
    Ok((Guest { args, env, stdin: settings.stdin.as_deref().map(WirePath::new), dirs }, workspace))
}
