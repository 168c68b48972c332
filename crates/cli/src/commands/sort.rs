//! `cl-actors sort`

use std::path::PathBuf;

use anyhow::Result;
use clap::Args;

use super::errors::name_file;
use super::table::Table;
use crate::clashes::Files;
use crate::input::{self, Column, Wanted};
use crate::machine::Machine;
use crate::output::Output;

#[derive(Args)]
#[command(
    after_help = "Example:\n  cl-actors sort scores.npy --descending --indices -o ranking.npy"
)]
pub struct Sort {
    /// A text, CSV, .npy, .npz, Parquet or Arrow file; - for standard input
    file: PathBuf,
    /// The greatest first. NaN counts as the greatest of all
    #[arg(long)]
    descending: bool,
    /// Give each sorted value's place in the input, counted from 0, as a stable numpy.argsort does
    #[arg(long)]
    indices: bool,
    /// The column to read: its name in the header, or its number, counted from 1. In an .npz file, the array
    #[arg(long, value_name = "NAME|NUMBER")]
    column: Option<Column>,
    /// Sort each column (0) or each row (1) of a table
    #[arg(long, value_parser = clap::value_parser!(u8).range(0..=1))]
    axis: Option<u8>,
    #[command(flatten)]
    output: Output,
    #[command(flatten)]
    input: input::Options,
}

impl Sort {
    pub fn files(&self) -> Files {
        Files::new([&self.file], self.output.path())
    }

    pub async fn run(self, machine: &Machine) -> Result<()> {
        let wanted = if self.indices { "indices" } else { "sorted" };
        let request = machine.request("sort").parameter("descending", self.descending);
        let request = request.parameter("indices", self.indices);
        if let Some(axis) = self.axis {
            let file = self.input.whole_files([&*self.file])?;
            let (table, values) = Table::read(machine, &file, self.column.as_ref(), axis)?;
            let sorted = table.call(machine, request, values.values, wanted).await?;
            return table.write(&self.output, wanted, sorted.into());
        }
        let file = self.input.files([&*self.file])?.with_places();
        let (name, (values, original_rows)) = machine.while_starting(|| {
            let mut values = file.open(0, Wanted::Vector(self.column.as_ref()), None)?;
            Ok((values.name.clone(), values.batch(usize::MAX)?.close_gaps()))
        })?;
        let client = machine.client_for(values.data_type()).await?;
        let request = request.input("values", values).output(wanted);
        let mut result = client.call(request).await.map_err(name_file(&name))?.take(wanted)?;
        if self.indices && original_rows.has_gaps() {
            let indices = result.into_values().into_vec::<u64>()?;
            result =
                Vec::from_iter(indices.into_iter().map(|index| original_rows.of(index))).into();
        }
        self.output.write(wanted, result)
    }
}
