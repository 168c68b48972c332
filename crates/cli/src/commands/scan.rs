//! `cl-actors scan`

use std::path::PathBuf;

use anyhow::{Context, Result, anyhow, ensure};
use cl_actors::{Device, block_on};
use cl_actors_kernels::{Holds, Layout, Op};
use clap::{Args, ValueEnum};
use futures::{StreamExt, stream};

use crate::array::{Scalar, Type, with_type};
use crate::input::{self, Column, Reader, Wanted, parse_number};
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

#[derive(Clone, Copy, PartialEq, Eq, ValueEnum)]
enum Operator {
    Sum,
    Min,
    Max,
}

impl Scan {
    pub async fn run(self, machine: &Machine) -> Result<()> {
        let wanted =
            if self.axis.is_some() { Wanted::Table } else { Wanted::Vector(self.column.as_ref()) };
        let values = self.input.open(&self.file, wanted, None).map_err(|error| {
            match format!("{error:#}").contains("choose one with --column") {
                true => anyhow!("{error:#}. To scan them all, pass --axis 0"),
                false => error,
            }
        })?;
        match (values.element, self.op) {
            (Type::U32, Operator::Sum) => self.scan::<u32, u64>(machine, values).await,
            (Type::I32, Operator::Sum) => self.scan::<i32, i64>(machine, values).await,
            (element, _) => with_type!(element, T => self.scan::<T, T>(machine, values).await),
        }
    }

    async fn scan<T: Scalar, S: Scalar + Holds<T>>(
        &self,
        machine: &Machine,
        mut values: Reader,
    ) -> Result<()> {
        let mut scan = if self.inclusive {
            cl_actors_kernels::Scan::<T, S>::inclusive()
        } else {
            cl_actors_kernels::Scan::exclusive()
        };
        scan = scan.op(match self.op {
            Operator::Sum => Op::Sum,
            Operator::Min => Op::Min,
            Operator::Max => Op::Max,
        });
        if let Some(init) = &self.init {
            let context =
                || format!("--init must suit the results, which are {} (see --type)", S::TYPE);
            scan = scan.start(parse_number(init).with_context(context)?);
        }
        let (device, name) = (machine.device_for(S::TYPE)?, values.name.clone());
        if let Some(axis) = self.axis {
            return self.scan_table(scan, &device, values, axis).await;
        }
        let scanner = scan.spawn(&device).await?;
        if values.len() * size_of::<S>() <= device.chunk_bytes() {
            return self.output.write(&scanner.send(values.read_all()?).await.context(name)?);
        }
        let mut chunks = scanner.in_chunks(values.len());
        self.output.write_parts(&[values.len()], |write| {
            while let Some(len) = chunks.next_len() {
                write(&block_on(chunks.send(values.read(len)?)).context(name.clone())?)?;
            }
            Ok(())
        })
    }

    /// Each line is a segment. Lines go to the device a chunk at a time, or alone if they are longer.
    /// Float sums go as a scanner's batches, where a line has the bits that it would have alone.
    async fn scan_table<T: Scalar, S: Scalar + Holds<T>>(
        &self,
        scan: cl_actors_kernels::Scan<T, S>,
        device: &Device,
        table: Reader,
        axis: u8,
    ) -> Result<()> {
        let (size, name) = (table.size, table.name.clone());
        ensure!(axis == 0 || !size.is_flat, "{name} has one dimension, so it has no axis 1");
        let (wanted, line_len) = if axis == 0 {
            (Layout::ColumnMajor, size.rows)
        } else {
            (Layout::RowMajor, size.columns)
        };
        let values = size.relaid(table.read_all::<T>()?, size.layout, wanted);
        let lines_at_once = device.chunk_bytes() / size_of::<u64>() / line_len.max(1);
        let mut results = Vec::with_capacity(values.len());
        if lines_at_once == 0 || (S::FLOAT && self.op == Operator::Sum) {
            let scanner = scan.spawn(device).await?.pipeline::<Vec<T>, Vec<S>>();
            let lines = stream::iter(values.chunks(line_len.max(1)).map(<[T]>::to_vec));
            let mut scanned = scanner.stream(lines, lines_at_once.min(1024));
            while let Some(line) = scanned.next().await {
                results.extend(line.context(name.clone())?);
            }
        } else {
            let scanner = scan.segmented(device).await?;
            for lines in values.chunks(lines_at_once * line_len.max(1)) {
                let offsets = (0..=lines.len() as u64).step_by(line_len).collect();
                results.extend(scanner.send(lines.to_vec(), offsets).await.context(name.clone())?);
            }
        }
        let shape = &[size.rows, size.columns][..if size.is_flat { 1 } else { 2 }];
        self.output
            .write_parts(shape, |write| write(&size.relaid(results, wanted, Layout::RowMajor)))
    }
}
