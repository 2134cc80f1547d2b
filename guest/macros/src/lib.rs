//! The attribute of `wasmbench-guest`. Use it from there.

use proc_macro::{Delimiter, Group, TokenStream, TokenTree};

/// Makes a function a wasmbench case. See the crate's documentation.
#[proc_macro_attribute]
pub fn case(options: TokenStream, function: TokenStream) -> TokenStream {
    // A declarative macro lets the compiler do the parsing, so guests need no parser crate.
    let mut input = TokenStream::from(TokenTree::from(Group::new(Delimiter::Bracket, options)));
    input.extend(function);
    let mut call: TokenStream = "::wasmbench_guest::__case!".parse().expect("the path is valid");
    call.extend([TokenTree::from(Group::new(Delimiter::Brace, input))]);
    call
}
