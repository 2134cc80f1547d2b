//! The attributes of the stand-ins for divan and libtest.
//! They use no parser crate, so a build downloads nothing.

mod syntax;

use proc_macro::TokenStream;
use syntax::{code, split, Item, Options};

/// What divan allows where `consts` is not a literal list.
const MOST_CONSTS: usize = 20;

#[proc_macro_attribute]
pub fn bench(options: TokenStream, function: TokenStream) -> TokenStream {
    let (options, item) = (Options::parse(options), Item::parse(function.clone()));
    let types = options.get("types").and_then(syntax::list);
    let types = types.map_or(vec![None], |types| types.into_iter().map(Some).collect());
    let consts = options.get("consts");
    let count = consts.map(|all| syntax::list(all).map_or(MOST_CONSTS, |list| list.len()));
    let indices = count.map_or(vec![None], |count| (0..count).map(Some).collect());
    let mut body = TokenStream::new();
    if let Some((consts, of_type)) = consts.zip(item.const_type.as_ref()) {
        body.extend(code("const __DIVAN_CONSTS: &[$] = &$;", &[of_type, consts]));
    }
    for of_type in &types {
        for index in &indices {
            body.extend(instance(&item, &options, of_type.as_ref(), *index));
        }
    }
    let offer = code("::core::option::Option::Some(|__divan_offer| { $ })", &[&body]);
    TokenStream::from_iter([function, registration(&item, &options, &offer)])
}

#[proc_macro_attribute]
pub fn bench_group(options: TokenStream, module: TokenStream) -> TokenStream {
    let (options, item) = (Options::parse(options), Item::parse(module.clone()));
    let offer = code("::core::option::Option::None", &[]);
    TokenStream::from_iter([module, registration(&item, &options, &offer)])
}

#[proc_macro_attribute]
pub fn libtest_bench(_: TokenStream, function: TokenStream) -> TokenStream {
    let item = Item::parse(function.clone());
    let registration = code(
        "crate::__libtest::on_load!(crate::__libtest::register(
             concat!(module_path!(), \"::\", stringify!($)),
             |__bencher| crate::__libtest::require_success($(__bencher)),
         ));",
        &[&item.name, &item.name],
    );
    [function].into_iter().chain((!item.is_ignored).then_some(registration)).collect()
}

/// Offers the benchmarks of one type and one constant: one, or one for each argument.
fn instance(
    item: &Item,
    options: &Options,
    of_type: Option<&TokenStream>,
    index: Option<usize>,
) -> TokenStream {
    let mut labels = TokenStream::new();
    let mut generics = Vec::new();
    if let Some(of_type) = of_type {
        labels.extend(code(&format!("{:?},", of_type.to_string().replace([' ', '\n'], "")), &[]));
        generics.push(code("$,", &[of_type]));
    }
    if let Some(index) = index {
        // An instance past the list's end is compiled with the first constant, and never offered.
        let value = format!("__DIVAN_CONSTS[({index} < __DIVAN_CONSTS.len()) as usize * {index}]");
        labels.extend(code(&format!("&{value}.to_string(),"), &[]));
        let place = if item.const_comes_first { 0 } else { generics.len() };
        generics.insert(place, code(&format!("{{ {value} }},"), &[]));
    }
    let function = code("$::<$>", &[&item.name, &TokenStream::from_iter(generics)]);
    let (private, arguments) = (options.private_path(), options.get("args"));
    let argument = match arguments {
        Some(_) => code("$::Pass::pass(__divan_argument)", &[&private]),
        None => TokenStream::new(),
    };
    let takes_bencher = item.parameters > usize::from(arguments.is_some());
    let run = if item.is_async && takes_bencher {
        code(
            "$::Executor::default().block_on($(__divan_bencher, $))",
            &[&private, &function, &argument],
        )
    } else if item.is_async {
        let run = "{ let __divan_executor = $::Executor::default();
                     __divan_bencher.bench_local(|| __divan_executor.block_on($($))) }";
        code(run, &[&private, &function, &argument])
    } else if takes_bencher {
        code("{ $(__divan_bencher, $); }", &[&function, &argument])
    } else {
        code("__divan_bencher.bench_local(|| $($))", &[&function, &argument])
    };
    let offers = match arguments {
        Some(all) if syntax::list(all).is_some_and(|list| list.is_empty()) => TokenStream::new(),
        Some(all) => code(
            "use $::DebugLabel as _;
             static __DIVAN_ARGUMENTS: $::Arguments = ::std::sync::OnceLock::new();
             for __divan_argument in $::arguments(&__DIVAN_ARGUMENTS, || $) {
                 let __divan_label = $::Label(__divan_argument).text();
                 __divan_offer.benchmark(&[$ &__divan_label], |__divan_bencher| $);
             }",
            &[&private, &private, &private, all, &private, &labels, &run],
        ),
        None => code("__divan_offer.benchmark(&[$], |__divan_bencher| $);", &[&labels, &run]),
    };
    let condition =
        index.map_or(String::new(), |index| format!("if {index} < __DIVAN_CONSTS.len()"));
    code(&format!("{condition} {{ $ }}"), &[&offers])
}

fn registration(item: &Item, options: &Options, offer: &TokenStream) -> TokenStream {
    let identifier = code("stringify!($)", &[&item.name]);
    let name = options.get("name").unwrap_or(&identifier);
    code(
        "$::__register!($::Entry {
             module_path: module_path!(), identifier: $, name: $,
             options: |__divan_options| { $ }, offer: $,
         });",
        &[
            &options.crate_path(),
            &options.private_path(),
            &identifier,
            name,
            &settings(item, options),
            offer,
        ],
    )
}

/// The statements that apply the options which mean something here.
fn settings(item: &Item, options: &Options) -> TokenStream {
    let (divan, private) = (options.crate_path(), options.private_path());
    let count = |counter: &TokenStream| code("__divan_options.count($);", &[counter]);
    let count_as = |kind: &str, amount: &TokenStream| {
        count(&code(&format!("$::counter::{kind}Count::from($)"), &[&divan, amount]))
    };
    let setting = |(key, value): &(String, TokenStream)| match key.as_str() {
        "ignore" => code("__divan_options.ignore = $;", &[value]),
        "sample_size" => code("__divan_options.sample_size = Some($);", &[value]),
        "threads" => code("__divan_options.threads = $::Threads::counts($);", &[&private, value]),
        "counter" | "counters" => {
            syntax::list(value).unwrap_or(split(value.clone())).iter().map(count).collect()
        }
        "bytes_count" => count_as("Bytes", value),
        "chars_count" => count_as("Chars", value),
        "items_count" => count_as("Items", value),
        _ => TokenStream::new(),
    };
    let ignore = item.is_ignored.then(|| code("__divan_options.ignore = true;", &[]));
    options.all.iter().map(setting).chain(ignore).collect()
}
