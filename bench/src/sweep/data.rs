//! A case's arrays, with their element type known only at run time.

use cl_actors_kernels::{Class, DataType, f16};
use rand::rngs::SmallRng;
use rand::{RngExt, SeedableRng};
use rayon::prelude::*;

use super::case::{Case, Distribution};

/// The elements that one thread draws at a time.
const RUN_LEN: usize = 1 << 16;

#[derive(Clone)]
pub struct Column {
    pub data_type: DataType,
    pub bytes: Vec<u8>,
}

impl Column {
    pub fn of_bits(data_type: DataType, bits: &[u64]) -> Self {
        let size = data_type.bytes();
        let mut bytes = vec![0; bits.len() * size];
        let elements = bytes.par_chunks_exact_mut(size).zip(bits).with_min_len(RUN_LEN);
        elements.for_each(|(element, bits)| element.copy_from_slice(&bits.to_le_bytes()[..size]));
        Self { data_type, bytes }
    }

    pub fn len(&self) -> usize {
        self.bytes.len() / self.data_type.bytes()
    }

    pub fn bits(&self, index: usize) -> u64 {
        match self.data_type.bytes() {
            1 => self.bytes[index].into(),
            2 => u16::from_le_bytes(self.bytes.as_chunks().0[index]).into(),
            4 => u32::from_le_bytes(self.bytes.as_chunks().0[index]).into(),
            _ => u64::from_le_bytes(self.bytes.as_chunks().0[index]),
        }
    }

    /// A number that orders the elements as their values do.
    pub fn key(&self, index: usize) -> u64 {
        key_of(self.data_type, self.bits(index))
    }

    /// An integer element's value.
    pub fn integer(&self, index: usize) -> i128 {
        let is_signed = self.data_type.class() == Class::Signed;
        i128::from(self.key(index)) - (i128::from(is_signed) << (8 * self.data_type.bytes() - 1))
    }

    /// An element's value, rounded if it is a large integer.
    pub fn number(&self, index: usize) -> f64 {
        match self.data_type {
            DataType::F16 => f16::from_bits(self.bits(index) as u16).into(),
            DataType::F32 => f32::from_bits(self.bits(index) as u32).into(),
            DataType::F64 => f64::from_bits(self.bits(index)),
            _ => self.integer(index) as f64,
        }
    }
}

fn key_of(data_type: DataType, bits: u64) -> u64 {
    let sign = 1 << (8 * data_type.bytes() - 1);
    match data_type.class() {
        Class::Signed => bits ^ sign,
        Class::Float if bits >= sign => sign - (bits - sign),
        Class::Float => sign + bits,
        Class::Unsigned | Class::Boolean => bits,
    }
}

/// The arrays of a case, in the order of the job's arguments.
pub fn inputs(case: &Case) -> Vec<Column> {
    let Case { len, other, seed, .. } = *case;
    let values = |len, distribution, stream| values(case, len, distribution, seed ^ stream);
    let own = |len| values(len, case.distribution, 0);
    let plain = |data_type, most: u64| {
        Column::of_bits(data_type, &drawn(len, !seed, |random| random.random_range(0..=most)))
    };
    match (case.job, case.option) {
        ("search", _) => {
            let spread = match case.distribution {
                Distribution::Narrow | Distribution::Skewed => case.distribution,
                _ => Distribution::Random,
            };
            vec![sorted(values(other, spread, 1)), own(len)]
        }
        ("matvec", _) => vec![own(len * other), values(other, Distribution::Random, 1)],
        ("eigen", _) => vec![own(len), values(len - 1, Distribution::Random, 1)],
        (_, "segments") => {
            let inner = drawn(len / other, !seed, |random| random.random_range(0..=len as u64));
            let offsets = Column::of_bits(DataType::U64, &[&[0, len as u64], &inner[..]].concat());
            vec![own(len), sorted(offsets)]
        }
        (_, "flagged") => vec![own(len), plain(DataType::U8, 1)],
        (_, "values") => vec![own(len), plain(DataType::U32, u32::MAX.into())],
        _ => vec![own(len)],
    }
}

pub fn drawn(len: usize, seed: u64, draw: impl Fn(&mut SmallRng) -> u64 + Sync) -> Vec<u64> {
    let mut all = vec![0; len];
    all.par_chunks_mut(RUN_LEN).enumerate().for_each(|(index, run)| {
        let mut random = SmallRng::seed_from_u64(seed.wrapping_add((index as u64) << 8));
        run.fill_with(|| draw(&mut random));
    });
    all
}

pub fn sorted(column: Column) -> Column {
    let mut bits: Vec<u64> = (0..column.len()).into_par_iter().map(|i| column.bits(i)).collect();
    bits.par_sort_unstable_by_key(|&bits| key_of(column.data_type, bits));
    Column::of_bits(column.data_type, &bits)
}

pub fn values(case: &Case, len: usize, distribution: Distribution, seed: u64) -> Column {
    let data_type = case.data_type;
    let mut width = if data_type == DataType::Bool { 1 } else { 8 * data_type.bytes() as u32 };
    if matches!(case.option, "exclusive" | "inclusive" | "segments" | "sum" | "wide") {
        // An overflow would be an error, so the integers of a sum are short enough to fit.
        let result = if case.option == "wide" { 8 } else { data_type.wide().bytes() as u32 };
        width = width.min(8 * result - 2 - len.max(1).ilog2());
    }
    let draw = |random: &mut SmallRng| {
        if !data_type.is_float() {
            let bits = random.random::<u64>() >> (64 - width);
            return match distribution {
                Distribution::Narrow => bits % 1000,
                Distribution::TwentyBits => bits % (1 << 20),
                Distribution::Skewed => bits >> random.random_range(0..width),
                _ => bits,
            };
        }
        let value: f64 = random.random_range(-1.0..1.0);
        let value = match distribution {
            Distribution::Narrow => (1000.0 * value.abs()).floor(),
            Distribution::Skewed => (9.0 * value).exp(),
            _ => value,
        };
        match data_type {
            DataType::F16 => f16::from_f64(value).to_bits().into(),
            DataType::F32 => (value as f32).to_bits().into(),
            _ => value.to_bits(),
        }
    };
    match distribution {
        Distribution::Constant => Column::of_bits(data_type, &drawn(1, seed, draw).repeat(len)),
        Distribution::Sorted => sorted(Column::of_bits(data_type, &drawn(len, seed, draw))),
        _ => Column::of_bits(data_type, &drawn(len, seed, draw)),
    }
}
