//! `cl-actors search`

use std::path::PathBuf;

use anyhow::{Context, Result};
use cl_actors::block_on;
use cl_actors_kernels::Bounds;
use clap::Args;

use crate::array::{Scalar, with_type};
use crate::input::{self, Column, Reader};
use crate::machine::Machine;
use crate::output::Output;

#[derive(Args)]
#[command(after_help = "Example:\n  cl-actors search ids.npy wanted.csv --column id")]
pub struct Search {
    /// A .npy, CSV or text file of ascending values, NaN last; - for standard input
    sorted: PathBuf,
    /// A file of the keys to find
    keys: PathBuf,
    /// The column to read, by name or counted from 1. Give it twice for a different one in each file
    #[arg(long, value_name = "NAME|NUMBER")]
    column: Vec<Column>,
    #[command(flatten)]
    output: Output,
    #[command(flatten)]
    input: input::Options,
}

impl Search {
    pub async fn run(self, machine: &Machine) -> Result<()> {
        let [sorted, keys] = self.input.open_two([&self.sorted, &self.keys], &self.column, true)?;
        with_type!(sorted.element, T => self.search::<T>(machine, sorted, keys).await)
    }

    async fn search<T: Scalar>(
        &self,
        machine: &Machine,
        sorted: Reader,
        mut keys: Reader,
    ) -> Result<()> {
        let (device, name, count) = (machine.device_for(T::TYPE)?, sorted.name.clone(), keys.len());
        let (search, sorted) =
            (cl_actors_kernels::Search::<T>::new(&device).await?, sorted.read_all()?);
        let chunk_len = device.chunk_bytes() / size_of::<u64>();
        let mut next_keys =
            || keys.read::<T>(chunk_len).context("each key must be a value of the array's type");
        self.output.write_parts(&[count, 3], |write| {
            if count <= chunk_len {
                return write(&rows(block_on(search.send(sorted, next_keys()?)).context(name)?));
            }
            let sorted = block_on(search.load(sorted)).context(name)?;
            (0..count.div_ceil(chunk_len))
                .try_for_each(|_| write(&rows(block_on(sorted.send(next_keys()?))?)))
        })
    }
}

fn rows(Bounds { lower, upper }: Bounds) -> Vec<i64> {
    lower
        .into_iter()
        .zip(upper)
        .flat_map(|(lower, upper)| [lower, upper, (lower < upper).into()])
        .map(u64::cast_signed)
        .collect()
}
