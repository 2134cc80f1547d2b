//! Crates that people ship to wasm, at work on `orders.json`, which is made-up data.

use miniz_oxide::{deflate, inflate};
use regex::Regex;
use serde::{Deserialize, Serialize};
use sha2::{Digest, Sha256};
use std::error::Error;
use wasmbench_guest::{case, Bencher};

wasmbench_guest::count_allocations!();

// wasm32-unknown-unknown has no files, so the input is part of the module.
const INPUT: &str = include_str!("../orders.json");

type Outcome = Result<u64, Box<dyn Error>>;

#[derive(Serialize, Deserialize)]
struct Order {
    id: u32,
    town: String,
    date: String,
    paid: bool,
    lines: Vec<Line>,
}

#[derive(Serialize, Deserialize)]
struct Line {
    item: String,
    count: u64,
    cents: u64,
}

fn orders() -> serde_json::Result<Vec<Order>> {
    serde_json::from_str(INPUT)
}

fn total_cents(orders: &[Order]) -> u64 {
    orders.iter().flat_map(|order| &order.lines).map(|line| line.count * line.cents).sum()
}

fn byte_sum(bytes: &[u8]) -> u64 {
    bytes.iter().copied().map(u64::from).sum()
}

#[case(bytes = INPUT.len())]
fn json(b: &mut Bencher) -> Outcome {
    Ok(total_cents(&b.iter(orders)?))
}

#[case(bytes = INPUT.len())]
fn regex(b: &mut Bencher) -> Outcome {
    let pattern = Regex::new(r#""item":"[a-m][a-z]+","count":[0-9]{2}"#)?;
    Ok(b.iter(|| pattern.find_iter(INPUT).map(|found| found.end() as u64).sum()))
}

#[case(sizes = [64, 8192], bytes = size)]
fn sha256(b: &mut Bencher, size: usize) -> u64 {
    let input = &INPUT.as_bytes()[..size];
    byte_sum(&b.iter(|| Sha256::digest(input)))
}

#[case(bytes = INPUT.len())]
fn deflate(b: &mut Bencher) -> Outcome {
    let packed = b.iter(|| deflate::compress_to_vec(INPUT.as_bytes(), 6));
    Ok(byte_sum(&inflate::decompress_to_vec(&packed).map_err(|error| error.to_string())?))
}

#[case(bytes = INPUT.len())]
fn inflate(b: &mut Bencher) -> Outcome {
    let packed = deflate::compress_to_vec(INPUT.as_bytes(), 6);
    let unpacked = b.iter(|| inflate::decompress_to_vec(&packed));
    Ok(byte_sum(&unpacked.map_err(|error| error.to_string())?))
}

#[case]
fn serialise(b: &mut Bencher) -> Outcome {
    let orders = orders()?;
    let buffer = b.iter(|| flexbuffers::to_vec(&orders))?;
    Ok(total_cents(&flexbuffers::from_slice::<Vec<Order>>(&buffer)?))
}

/// Reads the two fields that the total needs where they lie in the buffer.
#[case]
fn read_lazily(b: &mut Bencher) -> Outcome {
    let buffer = flexbuffers::to_vec(orders()?)?;
    b.iter(|| {
        let orders = flexbuffers::Reader::get_root(&buffer[..])?.as_vector();
        let lines = orders.iter().flat_map(|order| order.as_map().idx("lines").as_vector().iter());
        let lines = lines.map(|line| line.as_map());
        Ok(lines.map(|line| line.idx("count").as_u64() * line.idx("cents").as_u64()).sum())
    })
}

/// Gets the same total by building every order first.
#[case]
fn read_eagerly(b: &mut Bencher) -> Outcome {
    let buffer = flexbuffers::to_vec(orders()?)?;
    b.iter(|| Ok(total_cents(&flexbuffers::from_slice::<Vec<Order>>(&buffer)?)))
}
