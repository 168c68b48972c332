//! `cl-actors search`

use std::path::PathBuf;

use anyhow::{Context, Result};
use clap::Args;

use crate::array::{Scalar, Values, with_type};
use crate::input::{self, Column, name_of};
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
        let [sorted, keys] = self.input.read_two([&self.sorted, &self.keys], &self.column)?;
        with_type!(sorted.element(), T => self.search::<T>(machine, sorted, keys).await)
    }

    async fn search<T: Scalar>(
        &self,
        machine: &Machine,
        sorted: Values,
        keys: Values,
    ) -> Result<()> {
        let name = name_of(&self.sorted);
        let keys = keys
            .into_exact_vec::<T>(&name_of(&self.keys))
            .context("each key must be a value of the array's type")?;
        let search = cl_actors_kernels::Search::<T>::new(&machine.device_for(T::TYPE)?).await?;
        let bounds = search.send(sorted.into_vec(&name)?, keys).await.context(name)?;
        let rows = bounds
            .lower
            .iter()
            .zip(&bounds.upper)
            .flat_map(|(&lower, &upper)| [lower, upper, (lower < upper).into()]);
        self.output
            .write_shaped(&rows.map(u64::cast_signed).collect::<Vec<_>>(), &[bounds.lower.len(), 3])
    }
}
