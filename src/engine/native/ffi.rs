//! Calls a C function whose signature is known only at run time, from its wasm twin.
//!
//! The x86-64 and arm64 conventions pass integers and floats in separate registers, in order, and a
//! function ignores those that it does not declare. Several results are the fields of a C struct.

use crate::value::{Number, Rule, Type};
use std::mem::{MaybeUninit, transmute_copy};

const MOST_RESULTS: usize = 16;

/// A returned struct, as it would lie in memory.
pub type Image = [u64; MOST_RESULTS];

#[derive(Clone)]
pub struct Function {
    address: *const (),
    integers: [u64; 6],
    floats: [f64; 8],
    counts: (usize, usize),
    /// A bit for each argument that is a float.
    float_places: u32,
    /// Each result's type, and its offset in the struct.
    fields: Vec<(Type, usize)>,
    returns: Returns,
}

/// Where the results come back.
#[derive(Clone, Copy, PartialEq)]
enum Returns {
    Integers,
    Floats,
    IntegerThenFloat,
    FloatThenInteger,
    FourSingles,
    FourDoubles,
    Memory,
}

#[repr(C)]
#[derive(Clone, Copy)]
struct Pair<A, B>(A, B);

#[repr(C)]
#[derive(Clone, Copy)]
struct Fields<T, const N: usize>([T; N]);

impl Function {
    /// `None` if the signature needs the stack or a type that C lacks.
    ///
    /// # Safety
    /// `address` must be a C function that takes `args` and returns `results`, for as long as the
    /// value lives.
    pub unsafe fn new(address: *const (), args: &[Number], results: &[Type]) -> Option<Self> {
        let (mut integers, mut floats, mut counts) = ([0; 6], [0.0; 8], (0, 0));
        for arg in args {
            if arg.ty.is_float() {
                // A single lies in the low half of the register.
                *floats.get_mut(counts.1)? = f64::from_bits(arg.bits);
                counts.1 += 1;
            } else {
                *integers.get_mut(counts.0)? = arg.as_i64() as u64;
                counts.0 += 1;
            }
        }
        let mut size = 0usize;
        let place = |ty: &Type| {
            size = size.next_multiple_of(ty.size()) + ty.size();
            (*ty, size - ty.size())
        };
        let fields: Vec<_> = results.iter().map(place).collect();
        let returns = classify(&fields, size)?;
        // On x86-64, the address for the results takes the first integer register.
        let fits = results.len() <= MOST_RESULTS && (returns != Returns::Memory || counts.0 < 6);
        (fits && !results.contains(&Type::Other)).then_some(Self {
            address,
            integers,
            floats,
            counts,
            float_places: args
                .iter()
                .rfold(0, |places, arg| places << 1 | u32::from(arg.ty.is_float())),
            fields,
            returns,
        })
    }

    /// Takes the bits of all arguments, but leaves the floats as they are.
    pub fn set_args(&mut self, args: &[u64]) {
        let integers =
            args.iter().enumerate().filter(|(place, _)| self.float_places >> place & 1 == 0);
        for (slot, (_, bits)) in self.integers.iter_mut().zip(integers) {
            *slot = *bits;
        }
    }

    pub fn set_last_integer(&mut self, value: u64) {
        self.integers[self.counts.0.saturating_sub(1)] = value;
    }

    #[inline(always)]
    fn call_as<R>(&self) -> R {
        type Widest<R> = extern "C" fn(
            u64,
            u64,
            u64,
            u64,
            u64,
            u64,
            f64,
            f64,
            f64,
            f64,
            f64,
            f64,
            f64,
            f64,
        ) -> R;
        let ([a, b, c, d, e, f], [s, t, u, v, w, x, y, z]) = (self.integers, self.floats);
        // SAFETY: `new` was promised the signature, and callers pick the `R` that `returns` names.
        let function: Widest<R> = unsafe { transmute_copy(&self.address) };
        function(a, b, c, d, e, f, s, t, u, v, w, x, y, z)
    }

    #[inline]
    pub fn call(&self, image: &mut Image) {
        #[inline(always)]
        fn store<R>(function: &Function, image: &mut Image) {
            const { assert!(size_of::<R>() <= size_of::<Image>()) };
            // SAFETY: the result fits and is aligned no more strictly than the image.
            unsafe { image.as_mut_ptr().cast::<R>().write(function.call_as()) };
        }
        match self.returns {
            Returns::Integers => store::<Pair<u64, u64>>(self, image),
            Returns::Floats => store::<Pair<f64, f64>>(self, image),
            Returns::IntegerThenFloat => store::<Pair<u64, f64>>(self, image),
            Returns::FloatThenInteger => store::<Pair<f64, u64>>(self, image),
            Returns::FourSingles => store::<Fields<f32, 4>>(self, image),
            Returns::FourDoubles => store::<Fields<f64, 4>>(self, image),
            Returns::Memory => store::<Fields<MaybeUninit<u64>, MOST_RESULTS>>(self, image),
        }
    }

    pub fn results<'a>(&'a self, image: &'a Image) -> impl Iterator<Item = Number> + 'a {
        self.fields
            .iter()
            .map(|&(ty, offset)| Number::new(ty, image[offset / 8] >> (offset % 8 * 8)))
    }

    /// A mask of the result's bits, and what those must be, if the rules are so simple.
    pub fn wanted_bits(&self, rules: &[Rule]) -> Option<(u64, u64)> {
        match (self.fields.as_slice(), rules) {
            ([], _) | ([_], [Rule::Any]) => Some((0, 0)),
            ([(ty, _)], [Rule::Equal(number)]) => Some((ty.mask(), number.bits)),
            _ => None,
        }
    }

    /// At a wrong result it stops, and returns that call's number and result.
    pub fn repeat(&self, calls: u64, (mask, expected): (u64, u64)) -> Option<(u64, u64)> {
        // The common shapes get loops as lean as the wasm driver's, or tiny calls would favour
        // wasm.
        let is_integer = self.returns == Returns::Integers;
        let [a, b, ..] = self.integers;
        // SAFETY: `new` was promised the signature; each is called only where the counts allow.
        let (plain, with_two, plain_float) = unsafe {
            (
                transmute_copy::<_, extern "C" fn() -> u64>(&self.address),
                transmute_copy::<_, extern "C" fn(u64, u64) -> u64>(&self.address),
                transmute_copy::<_, extern "C" fn() -> f64>(&self.address),
            )
        };
        match (self.counts, is_integer) {
            ((0, 0), true) => spin(calls, mask, expected, move || plain()),
            ((..=2, 0), true) => spin(calls, mask, expected, move || with_two(a, b)),
            (_, true) => spin(calls, mask, expected, || self.call_as()),
            ((0, 0), false) => spin(calls, mask, expected, move || plain_float().to_bits()),
            (_, false) => spin(calls, mask, expected, || self.call_as::<f64>().to_bits()),
        }
    }
}

#[inline(never)]
fn spin(calls: u64, mask: u64, expected: u64, call: impl Fn() -> u64) -> Option<(u64, u64)> {
    let mut left = calls;
    while left > 0 {
        let bits = call();
        left -= 1;
        if bits & mask != expected {
            return Some((calls - left, bits));
        }
    }
    None
}

fn classify(fields: &[(Type, usize)], size: usize) -> Option<Returns> {
    let only_floats_in = |word: usize| {
        let mut inside = fields.iter().filter(|(_, offset)| offset / 8 == word).peekable();
        inside.peek().is_some() && inside.all(|(ty, _)| ty.is_float())
    };
    let up_to_four =
        |wanted| (1..=4).contains(&fields.len()) && fields.iter().all(|(ty, _)| *ty == wanted);
    Some(match std::env::consts::ARCH {
        "aarch64" if up_to_four(Type::F32) => Returns::FourSingles,
        "aarch64" if up_to_four(Type::F64) => Returns::FourDoubles,
        "aarch64" | "x86_64" if size > 16 => Returns::Memory,
        "aarch64" => Returns::Integers,
        "x86_64" => match (only_floats_in(0), only_floats_in(1)) {
            (false, false) => Returns::Integers,
            (true, true) => Returns::Floats,
            (false, true) => Returns::IntegerThenFloat,
            (true, false) => Returns::FloatThenInteger,
        },
        _ => return None,
    })
}
