//! Cases on published crates. Each is named after the crate that it calls.

use std::hint::black_box;
use std::sync::LazyLock;

/// About 16 KiB of Markdown.
static TEXT: LazyLock<String> = LazyLock::new(|| {
    const WORDS: [&str; 9] =
        ["the", "*module*", "runs", "`twice`", "as", "[fast](a.md)", "when", "\n\n#", "warm."];
    let states = std::iter::successors(Some(1u32), |state| {
        Some(state.wrapping_mul(1_664_525).wrapping_add(7))
    });
    states
        .take(2600)
        .map(|state| WORDS[(state >> 16) as usize % WORDS.len()])
        .collect::<Vec<_>>()
        .join(" ")
});

fn text() -> &'static str {
    black_box(&TEXT)
}

fn bytes() -> &'static [u8] {
    text().as_bytes()
}

/// `input` is made once, in the first call.
macro_rules! cases {
    ($feature:literal: $($name:ident($($input:ident: $type:ty = $make:expr)?) $work:block)*) => {$(
        #[cfg(feature = $feature)]
        #[no_mangle]
        pub extern "C" fn $name() {
            $(
                static INPUT: LazyLock<$type> = LazyLock::new(|| $make);
                let $input: &$type = black_box(&INPUT);
            )?
            black_box(&$work);
        }
    )*};
}

cases! { "checksums":
    bench_adler2() { adler2::adler32_slice(bytes()) }
    bench_blake3() { blake3::hash(bytes()) }
    bench_crc32fast() { crc32fast::hash(bytes()) }
    bench_sha2() { <sha2::Sha256 as sha2::Digest>::digest(bytes()) }
    bench_xxhash_rust() { xxhash_rust::xxh3::xxh3_64(bytes()) }
}

cases! { "text":
    bench_base64_encode() { base64::Engine::encode(&base64::prelude::BASE64_STANDARD, bytes()) }
    bench_base64_decode(encoded: String = "d2FzbWJlbmNo".repeat(1000)) {
        base64::Engine::decode(&base64::prelude::BASE64_STANDARD, encoded).unwrap()
    }
    bench_hex_encode() { hex::encode(bytes()) }
    bench_hex_decode(encoded: String = "0a9fC3".repeat(3000)) { hex::decode(encoded).unwrap() }
    bench_itoa() {
        (0..2000u64).map(|n| black_box(itoa::Buffer::new().format(black_box(n.pow(4)))).len()).sum::<usize>()
    }
    bench_memchr() { memchr::memmem::find_iter(bytes(), b"when").count() }
    bench_ryu() {
        (1..1000).map(|n| black_box(ryu::Buffer::new().format(black_box(1.0 / f64::from(n)))).len()).sum::<usize>()
    }
}

cases! { "compression":
    bench_hashbrown() {
        type Fixed = std::hash::BuildHasherDefault<std::hash::DefaultHasher>;
        text().split(' ').enumerate().collect::<hashbrown::HashMap<_, _, Fixed>>()
    }
    bench_lz4_flex() { lz4_flex::decompress(&lz4_flex::compress(bytes()), bytes().len()).unwrap() }
    bench_miniz_oxide_deflate() { miniz_oxide::deflate::compress_to_vec(bytes(), 6) }
    bench_miniz_oxide_inflate(packed: Vec<u8> = miniz_oxide::deflate::compress_to_vec(bytes(), 6)) {
        miniz_oxide::inflate::decompress_to_vec(packed).unwrap()
    }
    bench_snap() { snap::raw::Encoder::new().compress_vec(bytes()).unwrap() }
}

cases! { "parsers":
    bench_httparse(request: String = format!("GET /a HTTP/1.1\r\n{}\r\n", "Accept-Language: en-GB,en;q=0.9\r\n".repeat(60))) {
        httparse::Request::new(&mut [httparse::EMPTY_HEADER; 64]).parse(request.as_bytes()).unwrap()
    }
    bench_pulldown_cmark() {
        let mut html = String::new();
        pulldown_cmark::html::push_html(&mut html, pulldown_cmark::Parser::new(text()));
        html
    }
    bench_semver(all: Vec<String> = (0..300).map(|n| format!("{}.{n}.7-beta.{n}", n % 7)).collect()) {
        all.iter().map(|one| semver::Version::parse(one).unwrap()).max()
    }
    bench_serde_json_read(json: String = format!("[{}0]", r#"{"name": "a\nb", "sizes": [1, 2.5, null]},"#.repeat(300))) {
        serde_json::from_str::<serde_json::Value>(json).unwrap()
    }
    bench_serde_json_write() { serde_json::to_string(&text().split(' ').collect::<Vec<_>>()).unwrap() }
}

#[cfg(feature = "large")]
fn document() -> automerge::AutoCommit {
    use automerge::transaction::Transactable;
    let mut document = automerge::AutoCommit::new().with_actor([1u8; 16].into());
    let list = document.put_object(automerge::ROOT, "words", automerge::ObjType::List).unwrap();
    for (place, word) in text().split(' ').take(200).enumerate() {
        document.insert(&list, place / 2, word).unwrap();
    }
    document
}

/// A module of 100 functions that each add up constants.
#[cfg(feature = "large")]
fn module() -> Vec<u8> {
    let body = [&[124, 0, 0x41, 1][..], &[0x41, 2, 0x6a].repeat(40), &[0x0b]].concat();
    let code = [&[100][..], &body.repeat(100)].concat();
    let code_header = [10, code.len() as u8 | 0x80, (code.len() >> 7) as u8];
    [&b"\0asm\x01\0\0\0\x01\x05\x01\x60\0\x01\x7f\x03\x65\x64"[..], &[0; 100], &code_header, &code]
        .concat()
}

cases! { "large":
    bench_automerge_edit() { document() }
    bench_automerge_load(saved: Vec<u8> = document().save()) { automerge::AutoCommit::load(saved).unwrap() }
    bench_wasmparser_parse(binary: Vec<u8> = module()) {
        let count = |payload| match payload {
            Ok(wasmparser::Payload::CodeSectionEntry(body)) => body.get_operators_reader().unwrap().into_iter().count(),
            _ => 0,
        };
        wasmparser::Parser::new(0).parse_all(binary).map(count).sum::<usize>()
    }
    bench_wasmparser_validate(binary: Vec<u8> = module()) { wasmparser::validate(binary).unwrap() }
}
