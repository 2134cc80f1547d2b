//! The crates that take the place of others in our builds.

use crate::build::guest_files;
use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use toml::{Table, toml};

/// Where they lie in a mirror. Within the workspace, their paths are the same for every checkout,
/// and so is the compiled code.
pub const FOLDER: &str = ".wasmbench-crates";
/// Every feature of a replaced crate becomes this one, which does nothing.
pub const ANY_FEATURE: &str = "any";

pub const HARNESS: StandIn = StandIn { package: "wasmbench-harness", folder: "guest/harness" };
pub const DIVAN: StandIn = StandIn { package: "wasmbench-divan", folder: "stand-ins/divan" };
pub const LIBTEST: StandIn = StandIn { package: "wasmbench-libtest", folder: "stand-ins/libtest" };
pub const STD: StandIn = StandIn { package: "wasmbench-std", folder: "stand-ins/std" };
const CRITERION: StandIn = StandIn { package: "wasmbench-criterion", folder: "guest/criterion" };
pub const PPROF: StandIn = StandIn { package: "wasmbench-pprof", folder: "stand-ins/pprof" };

const REPLACED: [(&str, StandIn); 7] = [
    ("criterion", CRITERION),
    ("codspeed-criterion-compat", CRITERION),
    ("criterion2", CRITERION),
    ("wasmbench-criterion", CRITERION),
    ("divan", DIVAN),
    ("codspeed-divan-compat", DIVAN),
    ("pprof", PPROF),
];
const GETRANDOM_SERIES: [&str; 3] = ["0.2", "0.3", "0.4"];

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct StandIn {
    pub package: &'static str,
    folder: &'static str,
}

impl StandIn {
    pub fn of(package: &str) -> Option<Self> {
        REPLACED.iter().find(|(replaced, _)| *replaced == package).map(|(_, own)| *own)
    }

    /// Whether the package is a framework for benchmarks.
    pub fn replaces_harness(package: &str) -> bool {
        Self::of(package).is_some_and(|own| own != PPROF)
    }

    pub fn dependency(self, mirror: &Path) -> Table {
        dependency(self.package, &mirror.join(FOLDER).join(self.folder))
    }
}

/// Cargo refuses one crate under two names, so each replaced package has an alias of its own.
pub fn alias_dependency(replaced: &str, mirror: &Path) -> Table {
    dependency(&format!("{replaced}-stand-in"), &mirror.join(FOLDER).join("aliases").join(replaced))
}

fn dependency(package: &str, folder: &Path) -> Table {
    let path = folder.to_string_lossy().into_owned();
    toml! { package = package  path = path }
}

/// The entries of `[patch.crates-io]`.
pub fn getrandom_patches(mirror: &Path) -> impl Iterator<Item = (String, Table)> {
    GETRANDOM_SERIES.into_iter().map(move |series| {
        let folder = mirror.join(FOLDER).join(format!("getrandom-{series}"));
        (format!("getrandom-{}", series.replace('.', "-")), dependency("getrandom", &folder))
    })
}

/// By their paths below [`FOLDER`]. `lock` is the workspace's lock file.
pub fn files(lock: &Table) -> BTreeMap<PathBuf, String> {
    let mut files = BTreeMap::new();
    for (path, text) in guest_files::stand_in_crates() {
        // A lock file cannot hold ours beside a project's own copy of the same version.
        files.insert(path.into(), text.replace("0.1.0\"", "0.1.1000\""));
    }
    let mut add = |folder: String, manifest: Table, source: String| {
        files.insert(Path::new(&folder).join("Cargo.toml"), manifest.to_string());
        files.insert(Path::new(&folder).join("src/lib.rs"), source);
    };
    for (replaced, StandIn { package, folder }) in REPLACED {
        let (name, path) = (format!("{replaced}-stand-in"), format!("../../{folder}"));
        let manifest = toml! {
            package = { name = name, version = "0.0.0", edition = "2021" }
            dependencies = { stand_in = { package = package, path = path } }
            features = { any = [] }
        };
        add(format!("aliases/{replaced}"), manifest, "pub use stand_in::*;\n".into());
    }
    for series in GETRANDOM_SERIES {
        let manifest = getrandom_manifest(series, lock);
        add(format!("getrandom-{series}"), manifest, guest_files::GETRANDOM.into());
    }
    files
}

/// A patch is used only if it has the version that is locked.
fn getrandom_manifest(series: &str, lock: &Table) -> Table {
    let packages = lock.get("package").and_then(toml::Value::as_array).into_iter().flatten();
    let locked = packages
        .filter(|package| package.get("name").and_then(toml::Value::as_str) == Some("getrandom"))
        .filter_map(|package| package.get("version")?.as_str())
        .find(|version| version.starts_with(&format!("{series}.")));
    let version = locked.map_or(format!("{series}.1000"), str::to_owned);
    toml! {
        package = { name = "getrandom", version = version, edition = "2021" }
        dependencies = { rand_core = { version = "0.10", optional = true } }
        lints = { rust = { warnings = "allow" } }
        [features]
        sys_rng = ["dep:rand_core"]
        std = []
        custom = []
        js = []
        js-sys = []
        wasm-bindgen = []
        wasm_js = []
        rdrand = []
        linux_disable_fallback = []
        test-in-browser = []
    }
}
