//! The runtimes that need no definition.

use crate::suite::EngineDefinition;

/// Each with its name, and how to get it.
pub fn all() -> impl Iterator<Item = (&'static str, EngineDefinition, &'static str)> {
    let wasmer = |(name, compiler): (&'static str, &str)| {
        let definition = EngineDefinition {
            text: format!("wasmer run {compiler} {{dirs}} {{env}} {{module}} -- {{args}}"),
            dir: Some("--volume {host}:{guest}".into()),
            ..EngineDefinition::default()
        };
        (name, definition, "install Wasmer 7 or later from wasmer.io or conda-forge")
    };
    let wasmi = EngineDefinition {
        dir: Some("--dir {guest}".into()),
        .."wasmi {dirs} {env} {module} {args}".into()
    };
    let compilers = [
        ("wasmer", ""),
        ("wasmer-singlepass", "--singlepass"),
        ("wasmer-cranelift", "--cranelift"),
        ("wasmer-llvm", "--llvm"),
    ];
    let wasmi = ("wasmi", wasmi, "run `cargo install wasmi_cli --features simd`");
    compilers.into_iter().map(wasmer).chain([wasmi])
}
