//! Walks a stack: by the unwind tables of native files, and by frame pointers through wasm.

use crate::os::{Mapping, Registers};
use crate::worker::protocol::Place;
use framehop::{
    CacheNative, ExplicitModuleSectionInfo, Module, MustNotAllocateDuringUnwind as Policy,
    UnwindRegsNative, Unwinder, UnwinderNative,
};
use object::{Object, ObjectSection, ObjectSegment, ReadCache};
use std::collections::BTreeMap;
use std::ops::Range;
use std::sync::{Arc, Mutex, PoisonError};

pub const DEEPEST: usize = 1024;

type Tables = ExplicitModuleSectionInfo<Arc<[u8]>>;

/// By file, since a command's twin is a new process for every call.
static TABLES: Mutex<BTreeMap<String, Option<Tables>>> = Mutex::new(BTreeMap::new());

pub struct Walker {
    unwinder: UnwinderNative<Arc<[u8]>, Policy>,
    cache: CacheNative<Policy>,
    /// Where each file's code lies, and where its first byte does.
    files: Vec<(Range<u64>, u64, String)>,
    pub stack_end: u64,
}

fn read_tables(path: &str) -> Option<Tables> {
    let cache = ReadCache::new(std::fs::File::open(path).ok()?);
    let file = object::File::parse(&cache).ok()?;
    let range =
        |name| file.section_by_name(name).map(|own| own.address()..own.address() + own.size());
    let data = |name| Some(Arc::from(file.section_by_name(name)?.data().ok()?));
    Some(Tables {
        base_svma: file.segments().next()?.address(),
        text_svma: range(".text"),
        eh_frame_svma: range(".eh_frame"),
        eh_frame: data(".eh_frame"),
        eh_frame_hdr_svma: range(".eh_frame_hdr"),
        eh_frame_hdr: data(".eh_frame_hdr"),
        ..Tables::default()
    })
}

/// Until a function has set its frame pointer, and once it has restored it, the chain skips its
/// caller. This is how far up the stack that is then found.
fn return_address_offset(next_code: &[u8]) -> Option<u64> {
    match next_code {
        _ if !cfg!(target_arch = "x86_64") => None,
        // `push rbp`, `ret`, and `ret` with a count.
        [0x55 | 0xc3 | 0xc2, ..] => Some(0),
        // `mov rbp, rsp`.
        [0x48, 0x89, 0xe5, ..] => Some(8),
        _ => None,
    }
}

impl Walker {
    pub fn new(mappings: &[Mapping]) -> Self {
        let stack_end =
            mappings.iter().find(|own| own.file == "[stack]").map_or(0, |own| own.range.end);
        let mut walker = Self {
            unwinder: UnwinderNative::new(),
            cache: CacheNative::new_in(),
            files: Vec::new(),
            stack_end,
        };
        let mut known = TABLES.lock().unwrap_or_else(PoisonError::into_inner);
        for code in mappings.iter().filter(|own| own.is_executable && !own.file.is_empty()) {
            let base =
                mappings.iter().find(|own| own.file == code.file).unwrap_or(code).range.start;
            walker.files.push((code.range.clone(), base, code.file.clone()));
            if let Some(tables) =
                known.entry(code.file.clone()).or_insert_with(|| read_tables(&code.file))
            {
                walker.unwinder.add_module(Module::new(
                    String::new(),
                    code.range.clone(),
                    base,
                    tables.clone(),
                ));
            }
        }
        walker
    }

    /// Gives `each` the addresses from the innermost on; a caller's lies within its call. It does
    /// not allocate, so a signal handler can use it. `wasm` is the module's code.
    pub fn walk(
        &mut self,
        at: Registers,
        wasm: &[u8],
        mut read: impl FnMut(u64) -> Option<u64>,
        each: impl FnMut(u64),
    ) {
        #[cfg(target_arch = "x86_64")]
        let registers = UnwindRegsNative::new(at.pc, at.sp, at.fp);
        #[cfg(target_arch = "aarch64")]
        let registers = UnwindRegsNative::new(at.lr, at.sp, at.fp);
        let next_code = wasm.get((at.pc as usize).wrapping_sub(wasm.as_ptr().addr())..);
        let caller =
            next_code.and_then(return_address_offset).and_then(|offset| read(at.sp + offset));
        let mut read = |address| read(address).ok_or(());
        let mut frames = self.unwinder.iter_frames(at.pc, registers, &mut self.cache, &mut read);
        let mut addresses = std::iter::from_fn(|| Some(frames.next().ok()??.address_for_lookup()));
        let innermost =
            addresses.next().into_iter().chain(caller.and_then(|own| own.checked_sub(1)));
        innermost.chain(addresses).take(DEEPEST).for_each(each);
    }

    /// `own_file` is this program, and `wasm` where the module's code lies.
    pub fn places(&self, addresses: &[u64], own_file: &str, wasm: &Range<u64>) -> Vec<Place> {
        let place =
            |address: &u64| match self.files.iter().find(|(code, ..)| code.contains(address)) {
                _ if wasm.contains(address) => Place::Wasm(address - wasm.start),
                Some((_, base, file)) if file != own_file && wasm.is_empty() => {
                    Place::File(file.clone(), address - base)
                }
                _ => Place::Host,
            };
        let mut places: Vec<Place> = addresses.iter().map(place).collect();
        places.dedup_by(|one, other| *one == Place::Host && *other == Place::Host);
        places
    }
}
