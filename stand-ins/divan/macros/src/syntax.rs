//! As much of Rust's syntax as the attributes need.

use proc_macro::{Delimiter, Group, TokenStream, TokenTree};

/// Parses `template`, with the next of `parts` for each `$`. The parts keep their source positions.
pub fn code(template: &str, parts: &[&TokenStream]) -> TokenStream {
    fn fill(template: TokenStream, parts: &mut std::slice::Iter<&TokenStream>) -> TokenStream {
        let filled = |token| match token {
            TokenTree::Group(group) => {
                TokenTree::from(Group::new(group.delimiter(), fill(group.stream(), parts))).into()
            }
            token if is(&token, "$") => (*parts.next().expect("each `$` has a part")).clone(),
            token => token.into(),
        };
        template.into_iter().map(filled).collect()
    }
    // Without the spaces, `&$` would be one operator.
    fill(template.replace('$', " $ ").parse().expect("the template is valid"), &mut parts.iter())
}

fn is(token: &TokenTree, text: &str) -> bool {
    !matches!(token, TokenTree::Group(_)) && token.to_string() == text
}

/// Each token, with how many `<` are open after it.
fn with_depth(tokens: impl IntoIterator<Item = TokenTree>) -> Vec<(TokenTree, usize)> {
    let tokens: Vec<TokenTree> = tokens.into_iter().collect();
    let has = |index: usize, text| tokens.get(index).is_some_and(|token| is(token, text));
    let closes = |index: usize| has(index, ">") && !has(index.wrapping_sub(1), "-");
    let mut depth = 0usize;
    let step = |(index, token): (usize, &TokenTree)| {
        // The `<` of `1 << 10` is never closed.
        let follows_number =
            |back| matches!(tokens.get(index.wrapping_sub(back)), Some(TokenTree::Literal(_)));
        let is_shift = follows_number(1) || follows_number(2) && has(index - 1, "<");
        depth += usize::from(is(token, "<") && !is_shift && (index..tokens.len()).any(closes));
        depth = depth.saturating_sub(usize::from(closes(index)));
        (token.clone(), depth)
    };
    tokens.iter().enumerate().map(step).collect()
}

/// At the commas outside all brackets.
pub fn split(tokens: TokenStream) -> Vec<TokenStream> {
    let tokens = with_depth(tokens);
    let parts = tokens.split(|(token, depth)| *depth == 0 && is(token, ","));
    let parts = parts.filter(|part| !part.is_empty());
    parts.map(|part| part.iter().map(|(token, _)| token.clone()).collect()).collect()
}

/// The elements, if it is a literal list.
pub fn list(tokens: &TokenStream) -> Option<Vec<TokenStream>> {
    match &Vec::from_iter(tokens.clone())[..] {
        [TokenTree::Group(own)] if own.delimiter() == Delimiter::None => list(&own.stream()),
        [TokenTree::Group(own)] if own.delimiter() == Delimiter::Bracket => {
            Some(split(own.stream()))
        }
        _ => None,
    }
}

pub struct Options {
    /// A key without a value has `true`.
    pub all: Vec<(String, TokenStream)>,
}

impl Options {
    pub fn parse(tokens: TokenStream) -> Self {
        let option = |tokens: TokenStream| {
            let mut tokens = tokens.into_iter();
            let key = tokens.next().map(|key| key.to_string()).unwrap_or_default();
            (key, tokens.next().map_or(code("true", &[]), |_| tokens.collect()))
        };
        Self { all: split(tokens).into_iter().map(option).collect() }
    }

    pub fn get(&self, key: &str) -> Option<&TokenStream> {
        self.all.iter().find(|(own, _)| own == key).map(|(_, value)| value)
    }

    pub fn crate_path(&self) -> TokenStream {
        // wasmbench gives every bench this name for the stand-in, whatever the manifest calls it.
        self.get("crate").cloned().unwrap_or(code("::wasmbench_divan", &[]))
    }

    pub fn private_path(&self) -> TokenStream {
        code("$::__private", &[&self.crate_path()])
    }
}

/// A function or a module.
#[derive(Default)]
pub struct Item {
    pub name: TokenStream,
    pub parameters: usize,
    pub const_type: Option<TokenStream>,
    pub const_comes_first: bool,
    pub is_async: bool,
    pub is_ignored: bool,
}

impl Item {
    pub fn parse(tokens: TokenStream) -> Self {
        let tokens = Vec::from_iter(tokens);
        if let [TokenTree::Group(whole)] = &tokens[..] {
            return Self::parse(whole.stream());
        }
        let keyword = tokens.iter().position(|token| is(token, "fn") || is(token, "mod"));
        let (before, rest) = tokens.split_at(keyword.expect("it goes on a function or a module"));
        let ignores = |token: &TokenTree| match token {
            TokenTree::Group(own) => own.stream().into_iter().take(1).any(|own| is(&own, "ignore")),
            _ => false,
        };
        let mut item = Self {
            name: rest[1].clone().into(),
            is_async: before.iter().any(|token| is(token, "async")),
            is_ignored: before.iter().any(ignores),
            ..Self::default()
        };
        let after_name = with_depth(rest[2..].to_vec());
        let generics = after_name.iter().take_while(|(_, depth)| *depth > 0).skip(1);
        let generics = split(generics.map(|(token, _)| token.clone()).collect());
        let generics = generics.into_iter().map(Vec::from_iter).filter(|own| !is(&own[0], "'"));
        for (index, generic) in generics.enumerate().filter(|(_, own)| is(&own[0], "const")) {
            // It reads `const N: TYPE`.
            item.const_type = Some(generic[3..].iter().cloned().collect());
            item.const_comes_first = index == 0;
        }
        let parameters = after_name.iter().find_map(|token| match token {
            (TokenTree::Group(own), 0) if own.delimiter() == Delimiter::Parenthesis => Some(own),
            _ => None,
        });
        item.parameters = parameters.map_or(0, |own| split(own.stream()).len());
        item
    }
}
