//! The imports that AssemblyScript's standard library takes from JavaScript.

use super::world::{Host, World};
use crate::inspect::imports::CONSOLE;
use wasmtime::{Caller, Extern, Func, FuncType, Store, Val, bail, format_err};

const LONGEST_MESSAGE: usize = 2000;

/// `None` unless `name`, with its module in front, is one of them and has their type.
pub fn function(store: &mut Store<Host>, name: &str, ty: &FuncType, world: &World) -> Option<Func> {
    let function = match name.strip_prefix("env.")? {
        "abort" => Func::new(&mut *store, ty.clone(), |mut caller, args, _| {
            bail!(abort_message(&mut caller, args))
        }),
        // `Math.random` starts from this. A constant makes its results checkable.
        "seed" => Func::wrap(&mut *store, || 1.0f64),
        "Date.now" => {
            let clock = world.clock();
            Func::wrap(&mut *store, move || clock().as_millis() as f64)
        }
        "performance.now" => {
            let clock = world.clock();
            let origin = clock();
            Func::wrap(&mut *store, move || (clock() - origin).as_secs_f64() * 1e3)
        }
        name => {
            let (_, is_error) = CONSOLE.into_iter().find(|(own, _)| *own == name)?;
            let stream = world.outputs.0[usize::from(is_error)].clone();
            Func::wrap(&mut *store, move |mut caller: Caller<'_, Host>, text: i32| {
                let outside = || format_err!("it printed a string that lies outside its memory");
                let line = string(&mut caller, text, usize::MAX).ok_or_else(outside)? + "\n";
                Ok(stream.append(line.as_bytes())?)
            })
        }
    };
    function.ty(store).matches(ty).then_some(function)
}

/// It is UTF-16, with its length in bytes just before it.
fn string(caller: &mut Caller<'_, Host>, pointer: i32, most_bytes: usize) -> Option<String> {
    let memory = caller.get_export("memory").and_then(Extern::into_memory)?;
    let (before, text) = memory.data(&*caller).split_at_checked(pointer as u32 as usize)?;
    let length = most_bytes.min(u32::from_le_bytes(*before.last_chunk()?) as usize);
    let units: Vec<u16> =
        text.get(..length)?.as_chunks().0.iter().copied().map(u16::from_le_bytes).collect();
    Some(String::from_utf16_lossy(&units))
}

/// AssemblyScript passes a message, a file, a line and a column. Other toolchains pass nothing.
fn abort_message(caller: &mut Caller<'_, Host>, args: &[Val]) -> String {
    match *args {
        [Val::I32(message), Val::I32(file), Val::I32(line), _] => {
            let [message, file] = [message, file]
                .map(|pointer| string(caller, pointer, LONGEST_MESSAGE).unwrap_or_default());
            format!("abort: {message} at {file}:{line}")
        }
        _ => "abort".to_owned(),
    }
}
