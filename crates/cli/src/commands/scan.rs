//! `cl-actors scan`

use std::path::PathBuf;

use anyhow::{Context, Result, anyhow};
use cl_actors_kernels::Number;
use cl_actors_service::{DataType, Parameter, Request, parse_number, with_type};
use clap::Args;

use super::chunks::{Chunks, until_read};
use super::errors::name_file;
use super::operator::Operator;
use super::table::Table;
use crate::clashes::Files;
use crate::gaps::ValuesWithGaps;
use crate::input::{self, Column, Inputs, KeyedValues, Reader, SeveralColumns, Wanted};
use crate::machine::Machine;
use crate::output::{Output, ResultInfo};

#[derive(Args)]
#[command(
    after_help = "Example:\n  cl-actors scan sales.csv --column amount --inclusive -o totals.npy"
)]
pub struct Scan {
    /// A text, CSV, .npy, .npz, Parquet or Arrow file; - for standard input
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
    /// The column to read: its name in the header, or its number, counted from 1. In an .npz file, the array
    #[arg(long, value_name = "NAME|NUMBER")]
    column: Option<Column>,
    /// Scan each column (0) or each row (1) of a table
    #[arg(long, value_parser = clap::value_parser!(u8).range(0..=1))]
    axis: Option<u8>,
    /// Scan within each group of rows that have the same key in this column, which may hold text
    #[arg(long, value_name = "NAME|NUMBER", requires = "column", conflicts_with = "axis")]
    by: Option<Column>,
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
        let (file, column) = (self.input.files([&*self.file])?, self.column.as_ref());
        if let Some(axis) = self.axis {
            return self.scan_table(machine, &file, axis).await;
        } else if let Some((column, by)) = column.zip(self.by.as_ref()) {
            let read = machine.while_starting(|| file.open_keyed(column, by))?;
            return self.scan_groups(machine, read).await;
        }
        let mut values = file.stream(Wanted::Vector(column)).map_err(|error| match error
            .is::<SeveralColumns>(
        ) {
            true => anyhow!("{error:#}. To scan them all, pass --axis 0"),
            false => error,
        })?;
        until_read(&mut values, async |values| self.scan_column(machine, values).await).await
    }

    async fn scan_column(&self, machine: &Machine, values: &mut Reader) -> Result<()> {
        let (results, len) = (self.op.results_for(values.element), values.known_len());
        let request = self.request(machine, "scan", results)?;
        let mut writer = self.output.begin(ResultInfo {
            is_counted: len.is_some(),
            may_have_gaps: self.input.missing.is_some(),
            is_final: values.is_final(),
            ..ResultInfo::new("scan", results, &[len.unwrap_or(0)])
        })?;
        let mut chunks = Chunks::begin(machine.client_for(results), request, values).await?;
        let mut carry: Option<u64> = None;
        while let Some((batch, is_last)) = chunks.next()? {
            let ValuesWithGaps { values, gaps } = self.neutral_at_gaps(batch);
            let complete = |request: Request| match (carry, is_last) {
                (None, true) => request,
                (None, false) => request.parameter("chunk", "more"),
                (Some(carry), _) => request
                    .parameter("chunk", if is_last { "last" } else { "more" })
                    .parameter("carry", carry),
            };
            let mut answer = chunks.call(|own| complete(own).input("values", values)).await?;
            if !is_last {
                carry = answer.take("carry")?.into_values().into_vec()?.pop();
            }
            writer.write(ValuesWithGaps { values: answer.take("scan")?.into_values(), gaps })?;
        }
        writer.finish()
    }

    async fn scan_table(&self, machine: &Machine, file: &Inputs<'_>, axis: u8) -> Result<()> {
        let (table, values) = Table::read(machine, file, self.column.as_ref(), axis)?;
        let request =
            self.request(machine, "scan", self.op.results_for(values.values.data_type()))?;
        let ValuesWithGaps { values, gaps } = self.neutral_at_gaps(values);
        let values = table.call(machine, request, values, "scan").await?;
        table.write(&self.output, "scan", ValuesWithGaps { values, gaps })
    }

    /// A row without a key has no result, and changes no other.
    async fn scan_groups(&self, machine: &Machine, read: KeyedValues) -> Result<()> {
        let KeyedValues { name, keys, mut values } = read;
        values.add_gaps(&keys.values.gaps);
        let ValuesWithGaps { values, gaps } = self.neutral_at_gaps(values);
        let (results, len) = (self.op.results_for(values.data_type()), values.len());
        let request = self.request(machine, "scan_by_key", results)?;
        let request = request.input("keys", keys.values.values).input("values", values);
        let answer = machine.client_for(results).await?.call(request).await;
        let values = answer.map_err(name_file(&name))?.take("scan")?.into_values();
        let info = ResultInfo {
            may_have_gaps: !gaps.is_empty(),
            ..ResultInfo::new("scan", results, &[len])
        };
        let mut writer = self.output.begin(info)?;
        writer.write(ValuesWithGaps { values, gaps })?;
        writer.finish()
    }

    fn request(&self, machine: &Machine, job: &str, results: DataType) -> Result<Request> {
        let request = machine.request(job).parameter("inclusive", self.inclusive);
        let request = request.parameter("op", self.op.name());
        let Some(init) = &self.init else { return Ok(request) };
        let init = with_type!(results, S => parse_number::<S>(init).map(Parameter::from));
        let context = || format!("--init must suit the results, which are {results} (see --type)");
        Ok(request.parameter("init", init.with_context(context)?))
    }

    /// Fills the gaps with the value that changes no result.
    fn neutral_at_gaps(&self, mut batch: ValuesWithGaps) -> ValuesWithGaps {
        with_type!(batch.values.data_type(), T => batch.fill_gaps(match self.op {
            Operator::Sum => T::default(),
            Operator::Min => T::GREATEST,
            Operator::Max => T::LEAST,
        }));
        batch
    }
}
