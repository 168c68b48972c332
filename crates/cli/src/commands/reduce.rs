//! `cl-actors reduce`

use std::path::PathBuf;

use anyhow::Result;
use clap::Args;

use super::{Operator, about};
use crate::clashes::Files;
use crate::input::{self, Column, Wanted};
use crate::machine::Machine;
use crate::output::Output;

#[derive(Args)]
#[command(after_help = "Example:\n  cl-actors reduce sales.csv --column amount --op max")]
pub struct Reduce {
    /// A .npy, CSV or text file; - for standard input
    file: PathBuf,
    /// What to find
    #[arg(long, value_enum, default_value_t = Operator::Sum, ignore_case = true)]
    op: Operator,
    /// Give the place of the first minimum or maximum, counted from 0, as numpy.argmin and argmax do
    #[arg(long, requires = "op")]
    index: bool,
    /// The column to read: its name in the header, or its number, counted from 1
    #[arg(long, value_name = "NAME|NUMBER")]
    column: Option<Column>,
    #[command(flatten)]
    output: Output,
    #[command(flatten)]
    input: input::Options,
}

impl Reduce {
    pub fn files(&self) -> Files {
        Files::new([&self.file], self.output.path())
    }

    pub async fn run(self, machine: &Machine) -> Result<()> {
        let mut values = self.input.open(&self.file, Wanted::Vector(self.column.as_ref()), None)?;
        let (element, name) = (values.element, values.name.clone());
        let request = machine
            .request("reduce")
            .parameter("op", self.op.name())
            .parameter("index", self.index);
        let client = machine.client_for(element).await?;
        let Some(worker) = client
            .worker()
            .filter(|worker| values.len() * size_of::<u64>() > worker.device().chunk_bytes())
        else {
            let mut response = client
                .call(request.input("values", values.into_vector()?))
                .await
                .map_err(about(&name))?;
            return self.output.write(response.take(if self.index { "index" } else { "total" })?);
        };
        let mut chunks = worker.in_chunks(&request, element, values.len()).await?;
        loop {
            let chunk = values.read_as(element, chunks.next_len().unwrap_or(0))?;
            let total = chunks.send(chunk).await.map_err(about(&name))?;
            if !total.is_empty() {
                return self.output.write(total.into());
            }
        }
    }
}
