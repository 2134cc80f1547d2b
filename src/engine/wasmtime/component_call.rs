//! A call of a component's export with its arguments, of which some may be payloads.

use super::world::Host;
use crate::inspect::invocation::{Invocation, Word};
use crate::worker::returned;
use anyhow::{Context, Result, bail, ensure};
use std::sync::Arc;
use wasmtime::Store;
use wasmtime::component::wasm_wave;
use wasmtime::component::{ComponentNamedList, Func, Lift, Lower, Type, Val};

/// It keeps the returned bytes.
pub type TypedCall = Box<dyn Fn(&mut Store<Host>) -> wasmtime::Result<()>>;

/// `payloads` are those of the words that are bytes, if the call has a file at all.
pub fn arguments(call: &Invocation, types: &[Type], payloads: &[Vec<u8>]) -> Result<Vec<Val>> {
    ensure!(
        call.words.len() == types.len(),
        "it takes {}",
        crate::text::count(types.len(), "argument")
    );
    let mut payloads = payloads.iter().cloned();
    let value = |(word, ty): (&Word, &Type)| {
        let bytes = word
            .is_bytes()
            .then(|| payloads.next().or(word.text().map(String::into_bytes)))
            .flatten();
        Ok(match (bytes, ty, word) {
            (Some(bytes), Type::String, _) => Val::String(
                String::from_utf8(bytes)
                    .context("it takes a string, and the payload is not UTF-8")?,
            ),
            (Some(bytes), Type::List(list), _) if list.ty() == Type::U8 => {
                Val::List(bytes.into_iter().map(Val::U8).collect())
            }
            (_, _, Word::Literal(text)) => wasm_wave::from_str(ty, text)?,
            (_, _, Word::File(_)) => bail!("a file can only stand for a string or a list<u8>"),
        })
    };
    call.words.iter().zip(types).map(value).collect()
}

/// A host's bindings copy a `list<u8>` whole, where a list of values would convert each byte. This
/// does the same for a function that takes one payload and returns bytes.
pub fn typed(store: &Store<Host>, function: Func, args: &[Val]) -> Option<TypedCall> {
    match args {
        [Val::String(text)] => taking(store, function, text.clone()),
        [list] => taking(store, function, bytes_of(list)?),
        _ => None,
    }
}

fn taking<P: Lower + 'static>(
    store: &Store<Host>,
    function: Func,
    payload: P,
) -> Option<TypedCall> {
    fn failed(cause: String) -> wasmtime::Error {
        wasmtime::format_err!("it returned the error {cause:?}")
    }
    let payload = Arc::new(payload);
    returning(store, function, &payload, |(bytes,): (Vec<u8>,)| Ok(bytes))
        .or_else(|| {
            returning(store, function, &payload, |(text,): (String,)| Ok(text.into_bytes()))
        })
        .or_else(|| {
            returning(store, function, &payload, |(own,): (Result<Vec<u8>, String>,)| {
                own.map_err(failed)
            })
        })
        .or_else(|| {
            returning(store, function, &payload, |(own,): (Result<String, String>,)| {
                own.map(String::into_bytes).map_err(failed)
            })
        })
}

fn returning<P: Lower + 'static, R: ComponentNamedList + Lift + 'static>(
    store: &Store<Host>,
    function: Func,
    payload: &Arc<P>,
    bytes_of: fn(R) -> wasmtime::Result<Vec<u8>>,
) -> Option<TypedCall> {
    let (function, payload) = (function.typed::<(Arc<P>,), R>(store).ok()?, payload.clone());
    Some(Box::new(move |store| {
        returned::keep(&bytes_of(function.call(store, (payload.clone(),))?)?);
        Ok(())
    }))
}

pub fn bytes_of(value: &Val) -> Option<Vec<u8>> {
    match value {
        Val::String(text) => Some(text.clone().into_bytes()),
        Val::List(items) => items
            .iter()
            .map(|item| if let Val::U8(byte) = item { Some(*byte) } else { None })
            .collect(),
        Val::Result(Ok(Some(inner))) => bytes_of(inner),
        _ => None,
    }
}
