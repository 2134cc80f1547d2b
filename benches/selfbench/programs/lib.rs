//! A compressor, or a Markdown parser, as a command. Both come from crates that others wrote.

use std::hint::black_box;

const TEXT: &str = concat!(
    include_str!("../../../docs/cases.md"),
    include_str!("../../../docs/reference.md"),
    include_str!("../../../docs/writing.md"),
);

fn compress(text: &str) -> usize {
    miniz_oxide::deflate::compress_to_vec(text.as_bytes(), 6).len()
}

fn render(text: &str) -> usize {
    let mut html = String::new();
    let parser = pulldown_cmark::Parser::new_ext(text, pulldown_cmark::Options::all());
    pulldown_cmark::html::push_html(&mut html, parser);
    html.len()
}

#[no_mangle]
pub extern "C" fn _start() {
    let twentieths = if cfg!(feature = "more-work") { 21 } else { 20 };
    for _ in 0..black_box(twentieths) {
        if cfg!(feature = "markdown") {
            (0..16).for_each(|_| assert!(render(black_box(TEXT)) > TEXT.len() / 2));
        } else {
            assert!(compress(black_box(TEXT)) < TEXT.len());
        }
    }
}

/// Nothing calls it, but it brings in code that moves the rest.
#[cfg(feature = "relinked")]
#[no_mangle]
pub extern "C" fn a_function_in_front(number: u64) -> usize {
    format!("{number:x}").split('1').count()
}
