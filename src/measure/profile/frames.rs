//! From the addresses of a sample to named frames, without the harness around them.

use crate::files;
use crate::inspect::lines::{self, Spot};
use crate::inspect::names;
use crate::inspect::native::Image;
use crate::record::{Frame, Kind, UNNAMED};
use crate::session::Session;
use crate::stop::Stop;
use crate::worker::protocol::{LayOut, Layout, Place};
use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::path::Path;

pub const HARNESS: &str = "(harness)";

pub struct Namer {
    layout: Layout,
    /// The offsets that `layout.callees` belong to.
    calls: Vec<u64>,
    twin: String,
    twin_functions: BTreeSet<String>,
    images: HashMap<String, Image>,
    /// By the address in the DWARF of the module, or else of the twin.
    spots: BTreeMap<u64, Vec<Spot>>,
}

fn read_image(file: &str) -> Image {
    files::read_file(file.as_ref()).map(|bytes| Image::of(&bytes)).unwrap_or_default()
}

impl Namer {
    pub fn new<'a>(
        session: &mut Session,
        stacks: impl Iterator<Item = &'a Vec<Place>> + Clone,
        twin: Option<&Path>,
        line_tables: &[u8],
    ) -> Result<Self, Stop> {
        let offset =
            |place: &Place| if let Place::Wasm(offset) = place { Some(*offset) } else { None };
        let calls: BTreeSet<u64> = stacks.clone().flatten().filter_map(offset).collect();
        let calls: Vec<u64> = calls.into_iter().collect();
        let layout = if calls.is_empty() {
            Layout::default()
        } else {
            session.ask_engine(LayOut { calls: calls.clone() })?
        };
        let twin = twin
            .and_then(|path| path.canonicalize().ok())
            .unwrap_or_default()
            .to_string_lossy()
            .into_owned();
        let image = read_image(&twin);
        let twin_functions = image.functions().map(|(name, _)| name).collect();
        let images = [(twin.clone(), image)].into();
        let mut namer =
            Self { layout, calls, images, twin, twin_functions, spots: BTreeMap::new() };
        let addresses: BTreeSet<u64> =
            stacks.flatten().filter_map(|place| namer.address(place)).collect();
        namer.spots = lines::spots(line_tables, addresses.into_iter());
        Ok(namer)
    }

    fn address(&self, place: &Place) -> Option<u64> {
        match place {
            Place::Wasm(offset) => {
                *self.layout.addresses.get(self.calls.binary_search(offset).ok()?)?
            }
            _ => self.in_twin(place),
        }
    }

    /// The outermost first.
    pub fn spots(&self, place: &Place) -> &[Spot] {
        self.address(place).and_then(|address| self.spots.get(&address)).map_or(&[], Vec::as_slice)
    }

    pub fn in_twin(&self, place: &Place) -> Option<u64> {
        if let Place::File(file, address) = place
            && *file == self.twin
        {
            Some(*address)
        } else {
            None
        }
    }

    /// `places` start with the innermost, and the frames with the outermost.
    pub fn frames(&mut self, places: &[Place]) -> Vec<Frame> {
        let named = |place: &Place| match place {
            Place::Named(Frame { name, kind: Kind::Own }) => {
                Some(Frame { name: names::readable(name), kind: Kind::Own })
            }
            Place::Named(frame) => Some(frame.clone()),
            _ => None,
        };
        if let Some(frames) =
            places.iter().rev().map(named).collect::<Option<Vec<_>>>().filter(|own| !own.is_empty())
        {
            return frames;
        }
        let mut frames: Vec<Frame> = Vec::new();
        // What the latest function of the guest's has called, if that is not the guest's.
        let mut outside: Option<Frame> = None;
        let mut latest_call = None;
        for place in places.iter().rev() {
            if let Some(name) = self.guest_function(place) {
                let is_in_libc = frames.last().is_some_and(|caller| caller.kind == Kind::Libc);
                if name == "main" {
                    frames.clear();
                }
                frames.push(Frame {
                    kind: self.kind_of(&name, is_in_libc && !frames.is_empty()),
                    name,
                });
                let inlined = self
                    .spots(place)
                    .iter()
                    .filter(|spot| spot.is_inlined && !spot.function.is_empty());
                frames.extend(
                    inlined.map(|spot| Frame { name: spot.function.clone(), kind: Kind::Own }),
                );
                (outside, latest_call) = (None, Some(place));
            } else if outside.is_none() {
                outside = self.callee(latest_call, place);
            }
        }
        if frames.is_empty() {
            return vec![Frame { name: HARNESS.into(), kind: Kind::Host }];
        }
        frames.extend(outside);
        frames
    }

    fn guest_function(&self, place: &Place) -> Option<String> {
        if let Place::Wasm(offset) = place {
            let functions = &self.layout.functions;
            let (range, name) =
                functions.get(functions.partition_point(|(range, _)| range.end <= *offset))?;
            return range.contains(offset).then(|| name.clone());
        }
        let (address, image) = (self.in_twin(place)?, &self.images[&self.twin]);
        // With a symbol table, only the linker's stubs have no name, and they belong to their caller.
        image.name_at(address).or((!image.has_names).then(|| UNNAMED.into()))
    }

    /// What the C library calls is its own too, unless it is a callback, which the twin then has.
    fn kind_of(&self, name: &str, is_in_libc: bool) -> Kind {
        let is_inner =
            is_in_libc && !self.twin_functions.is_empty() && !self.twin_functions.contains(name);
        // A twin that links the C library dynamically defines a `read` or `round` only if the user did.
        let is_namesake = self.twin_functions.contains(name)
            && name.chars().all(|c| c.is_ascii_alphanumeric())
            && !self.twin_functions.contains("exit");
        if names::is_libc(name) && !is_namesake || is_inner { Kind::Libc } else { Kind::Own }
    }

    fn callee(&mut self, call: Option<&Place>, place: &Place) -> Option<Frame> {
        let host = || Frame { name: "(engine)".into(), kind: Kind::Host };
        match (call?, place) {
            (Place::Wasm(offset), _) => {
                let known = self
                    .calls
                    .binary_search(offset)
                    .ok()
                    .and_then(|index| self.layout.callees.get(index)?.clone());
                Some(known.unwrap_or_else(host))
            }
            (_, Place::File(file, _)) if *file == self.twin => None,
            (_, Place::File(file, _)) if file.ends_with("/libengine.so") => {
                Some(Frame { name: HARNESS.into(), kind: Kind::Host })
            }
            (_, Place::File(file, address)) => {
                let name = self
                    .images
                    .entry(file.clone())
                    .or_insert_with(|| read_image(file))
                    .name_at(*address);
                // A library's inner functions, such as its fastest `memcpy`, have no public name.
                let library = || format!("({})", file.rsplit('/').next().unwrap_or(file));
                Some(Frame { name: name.unwrap_or_else(library), kind: Kind::Libc })
            }
            _ => Some(Frame { name: HARNESS.into(), kind: Kind::Host }),
        }
    }
}
