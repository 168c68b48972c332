//! `cl-actors reduce`

use std::path::PathBuf;

use anyhow::{Result, ensure};
use cl_actors_kernels::Statistic;
use cl_actors_service::{DataType, Request, Tensor, Values};
use clap::Args;
use clap::builder::{PossibleValuesParser, TypedValueParser};

use super::chunks::{Chunks, until_read};
use super::errors::name_file;
use super::groups::Grouping;
use super::table::Table;
use crate::clashes::Files;
use crate::gaps::ValuesWithGaps;
use crate::input::{self, Column, Inputs, KeyedValues, Keys, Reader, Wanted};
use crate::machine::Machine;
use crate::output::{Output, ResultInfo};

#[derive(Args)]
#[command(after_help = "Example:\n  cl-actors reduce sales.csv --column amount --op max")]
pub struct Reduce {
    /// A text, CSV, .npy, .npz, Parquet or Arrow file; - for standard input
    file: PathBuf,
    /// What to find
    #[arg(long, value_parser = statistics(), default_value = "sum", ignore_case = true)]
    op: Statistic,
    /// Give the place of the first minimum or maximum, counted from 0, as numpy.argmin and argmax do
    #[arg(long, requires = "op", conflicts_with_all = ["by", "axis"])]
    index: bool,
    /// The column to read: its name in the header, or its number, counted from 1. In an .npz file, the array
    #[arg(long, value_name = "NAME|NUMBER")]
    column: Option<Column>,
    /// Reduce within each group of rows that have the same key in this column, which may hold text
    #[arg(long, value_name = "NAME|NUMBER", requires = "column", conflicts_with = "axis")]
    by: Option<Column>,
    /// Reduce each column (0) or each row (1) of a table
    #[arg(long, value_parser = clap::value_parser!(u8).range(0..=1))]
    axis: Option<u8>,
    #[command(flatten)]
    output: Output,
    #[command(flatten)]
    input: input::Options,
}

fn statistics() -> impl TypedValueParser<Value = Statistic> {
    PossibleValuesParser::new(Statistic::ALL.map(Statistic::name))
        .try_map(|name| name.to_lowercase().parse())
}

impl Reduce {
    pub fn files(&self) -> Files {
        Files::new([&self.file], self.output.path())
    }

    pub async fn run(self, machine: &Machine) -> Result<()> {
        let (file, column) = (self.input.files([&*self.file])?, self.column.as_ref());
        if let Some(axis) = self.axis {
            let (table, values) = Table::read(machine, &file, column, axis)?;
            return self.reduce_lines(machine, &table, values).await;
        } else if let Some((column, by)) = column.zip(self.by.as_ref()) {
            self.output.keyed_format()?;
            let KeyedValues { name, keys, values } =
                machine.while_starting(|| file.open_keyed(column, by))?;
            let group_name = &|number| Some(format!("the key {}", keys.kind.quoted(number)?));
            let grouping = Grouping { machine, file: &name, statistic: self.op, group_name };
            let (distinct, results) = grouping.run(keys.values, values).await?;
            return self.output.write_keyed(
                Keys { values: distinct.into(), ..keys },
                self.op.name(),
                results,
            );
        } else if let Statistic::Mean | Statistic::Count = self.op {
            ensure!(!self.index, "a {} has no index; set --op to min or max", self.op);
            return self.reduce_whole(machine, &file).await;
        }
        let mut values = file.with_places().stream(Wanted::Vector(column))?;
        until_read(&mut values, async |values| self.reduce(machine, values).await).await
    }

    /// The mean or the count of a column, as that of one segment.
    async fn reduce_whole(&self, machine: &Machine, file: &Inputs<'_>) -> Result<()> {
        let mut column =
            machine.while_starting(|| file.open(0, Wanted::Vector(self.column.as_ref()), None))?;
        let (values, _) = column.batch(usize::MAX)?.close_gaps();
        let client = machine.client_for(self.op.result_for(values.data_type())).await?;
        let request = machine.request("segmented_reduce").parameter("op", self.op.name());
        let request =
            request.input("offsets", vec![0, values.len() as u64]).input("values", values);
        let mut answer = client.call(request).await.map_err(name_file(&column.name))?;
        self.output.write(self.op.name(), answer.take("totals")?)
    }

    /// With missing values the lines have different lengths, and so become groups.
    async fn reduce_lines(
        &self,
        machine: &Machine,
        table: &Table,
        values: ValuesWithGaps,
    ) -> Result<()> {
        let results = if values.gaps.is_empty() {
            let request = machine.request("reduce").parameter("op", self.op.name());
            table.call(machine, request, values.values, "total").await?.into()
        } else {
            let lines = Vec::from_iter((0..values.len()).map(|index| table.line_of(index) as u64));
            let line = if self.axis == Some(0) { "column" } else { "row" };
            let group_name = &|number| Some(format!("{line} {number}"));
            Grouping { machine, file: &table.name, statistic: self.op, group_name }
                .run(lines.into(), values)
                .await?
                .1
        };
        let info = ResultInfo::new(self.op.name(), results.values.data_type(), &[table.lines()]);
        let mut writer =
            self.output.begin(ResultInfo { may_have_gaps: !results.gaps.is_empty(), ..info })?;
        writer.write(results)?;
        writer.finish()
    }

    async fn reduce(&self, machine: &Machine, values: &mut Reader) -> Result<()> {
        let request = machine.request("reduce").parameter("op", self.op.name());
        let (request, element) = (request.parameter("index", self.index), values.element);
        let chunks = Chunks::begin(machine.client_for(element), request, values).await?;
        let (name, result) = match (self.op, self.index) {
            (_, true) => ("index", index(chunks, element).await?),
            (Statistic::Sum, _) => ("total", sum(chunks, element).await?),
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
