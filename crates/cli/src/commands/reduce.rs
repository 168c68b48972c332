//! `cl-actors reduce`

use std::path::PathBuf;

use anyhow::Result;
use cl_actors_service::{DataType, Request, Tensor, Values};
use clap::Args;

use super::chunks::{Chunks, until_read};
use super::operator::Operator;
use crate::clashes::Files;
use crate::gaps::ValuesWithGaps;
use crate::input::{self, Column, Reader, Wanted};
use crate::machine::Machine;
use crate::output::Output;

#[derive(Args)]
#[command(after_help = "Example:\n  cl-actors reduce sales.csv --column amount --op max")]
pub struct Reduce {
    /// A text, CSV, .npy, .npz, Parquet or Arrow file; - for standard input
    file: PathBuf,
    /// What to find
    #[arg(long, value_enum, default_value_t = Operator::Sum, ignore_case = true)]
    op: Operator,
    /// Give the place of the first minimum or maximum, counted from 0, as numpy.argmin and argmax do
    #[arg(long, requires = "op")]
    index: bool,
    /// The column to read: its name in the header, or its number, counted from 1. In an .npz file, the array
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
        let file = self.input.files([&*self.file])?.with_places();
        let mut values = file.stream(Wanted::Vector(self.column.as_ref()))?;
        until_read(&mut values, async |values| self.reduce(machine, values).await).await
    }

    async fn reduce(&self, machine: &Machine, values: &mut Reader) -> Result<()> {
        let request = machine.request("reduce").parameter("op", self.op.name());
        let (request, element) = (request.parameter("index", self.index), values.element);
        let chunks = Chunks::begin(machine.client_for(element), request, values).await?;
        let (name, result) = match (self.op, self.index) {
            (_, true) => ("index", index(chunks, element).await?),
            (Operator::Sum, _) => ("total", sum(chunks, element).await?),
            _ => ("total", extreme(chunks, element).await?),
        };
        self.output.write(name, result)
    }
}

/// The worker returns each chunk's partial sums and adds them all up in a last request, so the
/// result has the same bits as the sum of the whole column in one request.
async fn sum(mut chunks: Chunks<'_>, element: DataType) -> Result<Tensor> {
    let mut partials = Vec::<u64>::new();
    while let Some((mut batch, is_last)) = chunks.next()? {
        batch.clear_gaps();
        if is_last && partials.is_empty() {
            return result(&chunks, batch.values, "total").await;
        }
        let complete = |own: Request| own.parameter("chunk", "more").input("values", batch.values);
        partials.extend(
            chunks.call(complete).await?.take("partials")?.into_values().into_vec::<u64>()?,
        );
    }
    let complete = |request: Request| {
        request
            .parameter("chunk", "last")
            .parameter("type", element.name())
            .input("values", partials)
    };
    Ok(chunks.call(complete).await?.take("total")?)
}

/// The minimum or maximum, found among those of the chunks.
async fn extreme(mut chunks: Chunks<'_>, element: DataType) -> Result<Tensor> {
    let mut best = ValuesWithGaps::with_capacity(element, 0);
    while let Some((batch, is_last)) = chunks.next()? {
        let (values, _) = batch.close_gaps();
        if is_last && best.len() == 0 {
            return result(&chunks, values, "total").await;
        } else if !values.is_empty() {
            best.extend(&mut result(&chunks, values, "total").await?.into_values().into(), 0..1);
        }
    }
    result(&chunks, best.values, "total").await
}

/// The file's row that holds the first minimum or maximum.
async fn index(mut chunks: Chunks<'_>, element: DataType) -> Result<Tensor> {
    let index_in = async |chunks: &Chunks<'_>, values: Values| {
        anyhow::Ok(result(chunks, values, "index").await?.into_values().into_vec::<u64>()?[0])
    };
    let (mut best, mut rows, mut first) =
        (ValuesWithGaps::with_capacity(element, 0), Vec::new(), 0);
    while let Some((batch, _)) = chunks.next()? {
        let (len, (values, original_rows)) = (batch.len() as u64, batch.close_gaps());
        if !values.is_empty() {
            let index = index_in(&chunks, values.clone()).await?;
            best.extend(&mut values.into(), index as usize..index as usize + 1);
            rows.push(first + original_rows.of(index));
        }
        first += len;
    }
    let chunk = if rows.len() == 1 { 0 } else { index_in(&chunks, best.values).await? };
    Ok(vec![rows[chunk as usize]].into())
}

async fn result(chunks: &Chunks<'_>, values: Values, name: &str) -> Result<Tensor> {
    Ok(chunks.call(|request| request.input("values", values)).await?.take(name)?)
}
