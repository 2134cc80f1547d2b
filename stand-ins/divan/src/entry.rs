//! What the attributes expand to: entries that register themselves when the program is loaded.

use crate::counter::{Counter, IntoCounter};
use crate::runner::Offer;
use std::any::Any;
use std::borrow::{Borrow, Cow};
use std::fmt::Debug;
use std::sync::{Mutex, OnceLock, PoisonError};

/// A function with `#[bench]`, or a module with `#[bench_group]`.
pub struct Entry {
    pub module_path: &'static str,
    pub identifier: &'static str,
    pub name: &'static str,
    pub options: fn(&mut Options),
    /// A group has none.
    pub offer: Option<fn(&Offer)>,
}

static ENTRIES: Mutex<Vec<&Entry>> = Mutex::new(Vec::new());

pub fn register(entry: &'static Entry) {
    ENTRIES.lock().unwrap_or_else(PoisonError::into_inner).push(entry);
}

pub(crate) fn registered() -> Vec<&'static Entry> {
    ENTRIES.lock().unwrap_or_else(PoisonError::into_inner).clone()
}

#[doc(hidden)]
#[macro_export]
macro_rules! __register {
    ($entry:expr) => {
        const _: () = {
            static __DIVAN_ENTRY: $crate::__private::Entry = $entry;
            $crate::__private::on_load!($crate::__private::register(&__DIVAN_ENTRY));
        };
    };
}

type Declaration = (fn(u64), u64);

/// The runner's, then each enclosing group's, and then the function's own.
#[derive(Debug, Clone, Default)]
pub struct Options {
    pub ignore: bool,
    pub sample_size: Option<u32>,
    pub threads: Vec<usize>,
    pub(crate) counters: Vec<Declaration>,
}

impl Options {
    pub fn count<C: IntoCounter>(&mut self, counter: C) {
        self.counters.push((C::Counter::DECLARE, counter.into_counter().amount()));
    }
}

/// The values that `threads` takes. `FORM` keeps the implementations from overlapping.
pub trait Threads<const FORM: u8> {
    /// 0 stands for as many as there are cores.
    fn counts(self) -> Vec<usize>;
}

impl Threads<0> for bool {
    fn counts(self) -> Vec<usize> {
        vec![usize::from(!self)]
    }
}

impl Threads<0> for usize {
    fn counts(self) -> Vec<usize> {
        vec![self]
    }
}

impl<I: IntoIterator<Item: Borrow<usize>>> Threads<1> for I {
    fn counts(self) -> Vec<usize> {
        self.into_iter().map(|count| *count.borrow()).collect()
    }
}

/// A function's `args`, which are evaluated once.
pub type Arguments = OnceLock<Box<dyn Any + Send + Sync>>;

pub fn arguments<I>(known: &'static Arguments, make: impl FnOnce() -> I) -> &'static [I::Item]
where
    I: IntoIterator<Item: Any + Send + Sync>,
{
    let all = known.get_or_init(|| Box::new(Vec::from_iter(make())));
    all.downcast_ref::<Vec<I::Item>>().expect("each list has a cell of its own")
}

/// Turns a reference to one of the `args` into the parameter's type.
pub trait Pass<T> {
    fn pass(self) -> T;
}

macro_rules! passes {
    ($([$($generics:tt)*] $from:ty => $to:ty, $value:ident => $conversion:expr;)*) => {
        $(impl<$($generics)*> Pass<$to> for $from {
            fn pass(self) -> $to {
                let $value = self;
                $conversion
            }
        })*
    };
}

passes! {
    [T] T => T, value => value;
    [T: Copy] &T => T, value => *value;
    [T: Copy] &&T => T, value => **value;
    [T: Copy] &&&T => T, value => ***value;
    ['a] &'a String => &'a str, value => value;
    ['a, T: ?Sized + ToOwned] &'a Cow<'a, T> => &'a T, value => value;
}

/// Shows a value with `Display` if it has that, and otherwise with `Debug`.
pub struct Label<'a, T>(pub &'a T);

impl<T: ToString> Label<'_, T> {
    pub fn text(&self) -> String {
        self.0.to_string()
    }
}

pub trait DebugLabel {
    fn text(&self) -> String;
}

impl<T: Debug> DebugLabel for Label<'_, T> {
    fn text(&self) -> String {
        format!("{:?}", self.0)
    }
}
