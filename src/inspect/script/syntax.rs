//! What a JavaScript file imports and exports. It is parsed, since no one runtime can load every script.

use oxc_allocator::Allocator;
use oxc_ast::AstKind;
use oxc_ast::ast::{Argument, Expression, ObjectExpression};
use oxc_ast_visit::Visit;
use oxc_parser::{ParseOptions, Parser};
use oxc_span::{GetSpan, SourceType, Span};
use oxc_syntax::module_record::ExportExportName;
use std::collections::{BTreeMap, BTreeSet};
use std::ops::Range;
use std::path::Path;

/// The parser recurses, so text that nests deeply needs stack in proportion to its length.
const STACK_PER_BYTE: usize = 1024;

#[derive(Debug, Default)]
pub struct Outline {
    /// The first syntax error, with its line.
    pub error: Option<String>,
    pub is_es_module: bool,
    /// In the order of the text.
    pub imports: Vec<Import>,
    /// It has an `import()` of something other than a string.
    pub has_computed_import: bool,
    /// Each with its `sizes`, if it is an object that has some.
    pub exports: BTreeMap<String, Vec<u64>>,
    /// What is assigned to `exports.NAME`.
    pub commonjs_exports: BTreeSet<String>,
    /// The strings, and ends of templates, that are short enough to name a file.
    pub strings: BTreeSet<String>,
    /// Where each node of its syntax tree starts.
    pub node_starts: Vec<u32>,
    pub comments: Vec<Range<usize>>,
    /// By the name of the variable.
    sizes: BTreeMap<String, Vec<u64>>,
}

#[derive(Debug)]
pub struct Import {
    pub specifier: String,
    /// With its quotes.
    pub place: Range<usize>,
    pub kind: ImportKind,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum ImportKind {
    Static,
    Dynamic,
    Require,
}

/// `None` if the parser panics.
pub(super) fn with_stack_for<T: Send>(text: &str, parse: impl FnOnce() -> T + Send) -> Option<T> {
    let thread = std::thread::Builder::new()
        .stack_size((STACK_PER_BYTE * text.len()).clamp(1 << 20, 1 << 30));
    std::thread::scope(|scope| thread.spawn_scoped(scope, parse).ok()?.join().ok())
}

impl Outline {
    pub fn of(path: &Path, text: &str) -> Self {
        let parsed = with_stack_for(text, || Self::parse(path, text));
        parsed.unwrap_or_else(|| Self {
            error: Some("it cannot be parsed".into()),
            ..Self::default()
        })
    }

    fn parse(path: &Path, text: &str) -> Self {
        let (allocator, language) =
            (Allocator::default(), SourceType::from_path(path).unwrap_or_default());
        let options =
            ParseOptions { allow_return_outside_function: true, ..ParseOptions::default() };
        let parsed = Parser::new(&allocator, text, language).with_options(options).parse();
        let record = &parsed.module_record;
        let mut outline = Self { is_es_module: record.has_module_syntax, ..Self::default() };
        outline.error = parsed.diagnostics.first().map(|error| {
            let offset = error.labels.first().map_or(0, |label| label.offset() as usize);
            format!(
                "line {}: {error}",
                text.get(..offset).unwrap_or_default().matches('\n').count() + 1
            )
        });
        outline.visit_program(&parsed.program);
        let comments = parsed.program.comments.iter();
        outline.comments = comments
            .map(|comment| comment.span.start as usize..comment.span.end as usize)
            .collect();
        for (specifier, requests) in &record.requested_modules {
            for request in requests.iter().filter(|request| !request.is_type) {
                outline.add_import(specifier, request.span, ImportKind::Static);
            }
        }
        outline.imports.sort_by_key(|import| import.place.start);
        for entry in record.local_export_entries.iter().chain(&record.indirect_export_entries) {
            if let ExportExportName::Name(exported) = &entry.export_name {
                let sizes =
                    entry.local_name.name().and_then(|local| outline.sizes.get(local.as_str()));
                outline
                    .exports
                    .insert(exported.name.to_string(), sizes.cloned().unwrap_or_default());
            }
        }
        outline
    }

    fn add_import(&mut self, specifier: &str, span: Span, kind: ImportKind) {
        self.imports.push(Import {
            specifier: specifier.into(),
            place: span.start as usize..span.end as usize,
            kind,
        });
    }

    fn add_string(&mut self, text: &str) {
        self.strings.extend((text.len() < 256 && text.contains('.')).then(|| text.to_owned()));
    }
}

impl<'a> Visit<'a> for Outline {
    fn enter_node(&mut self, node: AstKind<'a>) {
        self.node_starts.push(node.span().start);
        match node {
            AstKind::StringLiteral(literal) => self.add_string(&literal.value),
            AstKind::TemplateElement(part) if part.tail => self.add_string(&part.value.raw),
            AstKind::ImportExpression(import)
                if let Expression::StringLiteral(source) = &import.source =>
            {
                self.add_import(&source.value, source.span, ImportKind::Dynamic);
            }
            AstKind::ImportExpression(_) => self.has_computed_import = true,
            AstKind::CallExpression(call)
                if call.callee.is_specific_id("require")
                    && let [Argument::StringLiteral(source)] = &call.arguments[..] =>
            {
                self.add_import(&source.value, source.span, ImportKind::Require);
            }
            AstKind::AssignmentExpression(assignment)
                if let Some(member) = assignment.left.as_member_expression() =>
            {
                let object = member.object();
                let is_export = object.is_specific_id("exports")
                    || object.is_specific_member_access("module", "exports");
                self.commonjs_exports
                    .extend(member.static_property_name().filter(|_| is_export).map(str::to_owned));
            }
            AstKind::VariableDeclarator(variable)
                if let Some(Expression::ObjectExpression(object)) =
                    variable.init.as_ref().map(Expression::get_inner_expression) =>
            {
                let name = variable.id.get_identifier_name().map(|name| name.to_string());
                self.sizes.extend(name.zip(sizes_in(object)));
            }
            _ => {}
        }
    }
}

fn sizes_in(object: &ObjectExpression) -> Option<Vec<u64>> {
    let mut properties = object.properties.iter().filter_map(|property| property.as_property());
    let Expression::ArrayExpression(list) =
        &properties.find(|property| property.key.is_specific_static_name("sizes"))?.value
    else {
        return None;
    };
    let size = |item: Option<&Expression>| {
        if let Expression::NumericLiteral(number) = item? {
            Some(number.value as u64)
        } else {
            None
        }
    };
    list.elements.iter().map(|item| size(item.as_expression())).collect()
}

#[cfg(test)]
mod tests {
    use super::*;
    use proptest::prelude::*;

    fn outline(text: &str) -> Outline {
        Outline::of("a.mjs".as_ref(), text)
    }

    #[test]
    fn every_way_of_exporting_by_name_is_seen() {
        let text = "export async function a() {}\nexport const b = { run() {} }, d = 1;\n\
            const local = { sizes: [1_000, 1e4,], run };\nexport { local as c }; export { e } from 'x';";
        let wanted =
            [("a", vec![]), ("b", vec![]), ("c", vec![1000, 10_000]), ("d", vec![]), ("e", vec![])];
        assert_eq!(
            outline(text).exports,
            wanted.map(|(name, sizes)| (name.to_owned(), sizes)).into()
        );
    }

    #[test]
    fn a_mistake_has_its_line_and_depth_does_no_harm() {
        assert!(outline("let a;\nlet = ;").error.unwrap().starts_with("line 2: "));
        assert!(outline(&"[".repeat(20_000)).error.is_some());
    }

    proptest! {
        #![proptest_config(crate::seeded_cases())]

        #[test]
        fn strings_and_comments_are_data(inner in r"([a-z{} ]|/ |\* |export let y;|import\(z\)){0,6}", kind in 0..5usize) {
            let (open, close) = [("\"", "\""), ("'", "'"), ("`", "`"), ("//", "\n"), ("/*", "*/")][kind];
            let outline = outline(&format!("{open}{inner}{close}; export function x() {{}} /* */"));
            prop_assert!(outline.exports.keys().eq(["x"]) && outline.imports.is_empty());
        }
    }
}
