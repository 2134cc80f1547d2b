//! TypeScript as JavaScript. No types are checked.

use super::syntax::with_stack_for;
use oxc_allocator::Allocator;
use oxc_codegen::Codegen;
use oxc_parser::Parser;
use oxc_semantic::SemanticBuilder;
use oxc_span::SourceType;
use oxc_transformer::{TransformOptions, Transformer};
use std::path::Path;

pub fn without_types(path: &Path, text: &str) -> Result<String, String> {
    let convert = || {
        let (allocator, language) =
            (Allocator::default(), SourceType::from_path(path).unwrap_or_default());
        let mut program = Parser::new(&allocator, text, language).parse().program;
        let scoping =
            SemanticBuilder::new().with_enum_eval(true).build(&program).semantic.into_scoping();
        let transformer = Transformer::new(&allocator, path, &TransformOptions::default());
        match transformer.build_with_scoping(scoping, &mut program).diagnostics.first() {
            Some(error) => Err(error.to_string()),
            None => Ok(Codegen::new().build(&program).code),
        }
    };
    with_stack_for(text, convert).unwrap_or(Err("it cannot be parsed".into()))
}
