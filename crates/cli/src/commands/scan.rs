//! `cl-actors scan`

use std::path::PathBuf;

use anyhow::{Context, Result, anyhow, ensure};
use cl_actors::block_on;
use cl_actors_kernels::Layout;
use cl_actors_service::{Client, Parameter, Request, Tensor, with_type};
use clap::Args;

use super::{Operator, about};
use crate::clashes::Files;
use crate::input::{self, Column, Reader, SeveralColumns, Wanted, parse_number};
use crate::machine::Machine;
use crate::output::Output;

#[derive(Args)]
#[command(
    after_help = "Example:\n  cl-actors scan sales.csv --column amount --inclusive -o totals.npy"
)]
pub struct Scan {
    /// A .npy, CSV or text file; - for standard input
    file: PathBuf,
    /// Let each result include its own value, as numpy.cumsum does
    #[arg(long)]
    inclusive: bool,
    /// What to accumulate
    #[arg(long, value_enum, default_value_t = Operator::Sum, ignore_case = true)]
    op: Operator,
    /// A value to start from
    #[arg(long, value_name = "V", allow_hyphen_values = true)]
    init: Option<String>,
    /// The column to read: its name in the header, or its number, counted from 1
    #[arg(long, value_name = "NAME|NUMBER")]
    column: Option<Column>,
    /// Scan each column (0) or each row (1) of a table
    #[arg(long, value_parser = clap::value_parser!(u8).range(0..=1), conflicts_with = "column")]
    axis: Option<u8>,
    #[command(flatten)]
    output: Output,
    #[command(flatten)]
    input: input::Options,
}

impl Scan {
    pub fn files(&self) -> Files {
        Files::new([&self.file], self.output.path())
    }

    pub async fn run(self, machine: &Machine) -> Result<()> {
        let wanted =
            if self.axis.is_some() { Wanted::Table } else { Wanted::Vector(self.column.as_ref()) };
        let mut values = self.input.open(&self.file, wanted, None).map_err(|error| {
            match error.is::<SeveralColumns>() {
                true => anyhow!("{error:#}. To scan them all, pass --axis 0"),
                false => error,
            }
        })?;
        let (element, name, len) = (values.element, values.name.clone(), values.len());
        let results = self.op.results_for(element);
        let mut request = machine
            .request("scan")
            .parameter("inclusive", self.inclusive)
            .parameter("op", self.op.name());
        if let Some(init) = &self.init {
            let init = with_type!(results, S => parse_number::<S>(init).map(Parameter::from));
            let context =
                || format!("--init must suit the results, which are {results} (see --type)");
            request = request.parameter("init", init.with_context(context)?);
        }
        let client = machine.client_for(results).await?;
        match (self.axis, client.worker()) {
            (Some(axis), _) => self.output.write(scan_table(&client, request, values, axis).await?),
            (None, Some(worker)) if len * size_of::<u64>() > worker.device().chunk_bytes() => {
                let mut chunks = worker.in_chunks(&request, element, len).await?;
                self.output.write_parts(results, &[len], |write| {
                    while let Some(len) = chunks.next_len() {
                        write(
                            block_on(chunks.send(values.read_as(element, len)?))
                                .map_err(about(&name))?,
                        )?;
                    }
                    Ok(())
                })
            }
            (None, _) => {
                let request = request.input("values", values.into_vector()?);
                self.output.write(client.call(request).await.map_err(about(&name))?.take("scan")?)
            }
        }
    }
}

/// A table that is stored by columns goes as its transpose.
async fn scan_table(
    client: &Client,
    request: Request,
    mut table: Reader,
    axis: u8,
) -> Result<Tensor> {
    let (size, name) = (table.size, table.name.clone());
    ensure!(axis == 0 || !size.is_flat, "{name} has one dimension, so it has no axis 1");
    let (stored, axis) = match size.layout {
        Layout::RowMajor => ([size.rows, size.columns], axis),
        Layout::ColumnMajor => ([size.columns, size.rows], 1 - axis),
    };
    let values = Tensor::new(stored, table.read_as(table.element, usize::MAX)?)?;
    let request = request.input("values", values).parameter("axis", u32::from(axis));
    let results = client.call(request).await.map_err(about(&name))?.take("scan")?.into_values();
    let shape = &[size.rows, size.columns][..if size.is_flat { 1 } else { 2 }];
    with_type!(results.data_type(), S => {
        let by_rows = size.relaid(results.into_vec::<S>()?, size.layout, Layout::RowMajor);
        Ok(Tensor::new(shape, by_rows)?)
    })
}
