//! `cl-actors eigen`

use std::path::PathBuf;

use anyhow::{Context, Result, ensure};
use cl_actors_kernels::Layout;
use cl_actors_service::{DataType, Request, Scalar};
use clap::Args;

use crate::clashes::Files;
use crate::input::{self, Column, Reader, Wanted, parse_number};
use crate::machine::Machine;
use crate::output::Output;

#[derive(Args)]
#[command(after_help = "Example:\n  cl-actors eigen diagonal.npy off_diagonal.npy --range 0..10")]
pub struct Eigen {
    /// A .npy, CSV or text file with the diagonal, or with both diagonals as two columns
    diagonal: PathBuf,
    /// A file with the off-diagonal, which is one value shorter
    off_diagonal: Option<PathBuf>,
    /// Stop at this absolute error, instead of at full precision
    #[arg(long, value_name = "T", allow_hyphen_values = true)]
    tolerance: Option<f64>,
    /// Only the eigenvalues from place I up to but not including J, counted from 0
    #[arg(long, value_name = "I..J", value_parser = parse_range, conflicts_with_all = ["above", "up_to"])]
    range: Option<(usize, Option<usize>)>,
    /// Only the eigenvalues above this value
    #[arg(long, value_name = "V", allow_hyphen_values = true)]
    above: Option<String>,
    /// Only the eigenvalues up to and including this value
    #[arg(long, value_name = "V", allow_hyphen_values = true)]
    up_to: Option<String>,
    /// The column to read, by name or counted from 1. Give it twice for a different one in each file
    #[arg(long, value_name = "NAME|NUMBER", requires = "off_diagonal")]
    column: Vec<Column>,
    #[command(flatten)]
    output: Output,
    #[command(flatten)]
    input: input::Options,
}

fn parse_range(text: &str) -> Result<(usize, Option<usize>)> {
    let (start, end) = text.split_once("..").context("write it as I..J, such as 0..10")?;
    let bound = |text: &str| (!text.is_empty()).then(|| text.parse()).transpose();
    Ok((bound(start)?.unwrap_or(0), bound(end)?))
}

impl Eigen {
    pub fn files(&self) -> Files {
        Files::new([&self.diagonal].into_iter().chain(&self.off_diagonal), self.output.path())
    }

    pub async fn run(self, machine: &Machine) -> Result<()> {
        let files = match &self.off_diagonal {
            Some(second) => {
                self.input.open_two([&self.diagonal, second], &self.column, false)?.into()
            }
            None => vec![self.input.open(&self.diagonal, Wanted::Diagonals, None)?],
        };
        let element = DataType::float_for(&Vec::from_iter(files.iter().map(|file| file.element)));
        let request = match element {
            DataType::F32 => self.fill::<f32>(machine.request("eigen"), files)?,
            _ => self.fill::<f64>(machine.request("eigen"), files)?,
        };
        self.output
            .write(machine.client_for(element).await?.call(request).await?.take("eigenvalues")?)
    }

    fn fill<T: Scalar>(&self, mut request: Request, files: Vec<Reader>) -> Result<Request> {
        let [diagonal, off_diagonal] = match <[Reader; 2]>::try_from(files) {
            Ok([first, second]) => [first.read_all::<T>()?, second.read_all()?],
            Err(mut one) => split(one.remove(0))?,
        };
        if let Some((start, end)) = self.range {
            request = request.parameter(
                "range",
                format!("{start}..{}", end.map(|end| end.to_string()).unwrap_or_default()),
            );
        }
        for (name, option, text) in
            [("above", "--above", &self.above), ("up_to", "--up-to", &self.up_to)]
        {
            if let Some(text) = text {
                request = request.parameter(name, parse_number::<T>(text).context(option)?);
            }
        }
        let request = request.parameter("tolerance", self.tolerance.unwrap_or_default());
        Ok(request.input("diagonal", diagonal).input("off_diagonal", off_diagonal))
    }
}

/// The diagonal and the off-diagonal, from two columns.
fn split<T: Scalar>(table: Reader) -> Result<[Vec<T>; 2]> {
    let (name, size) = (table.name.clone(), table.size);
    ensure!(
        size.columns == 2,
        "{name}: one file must have two columns, the diagonal and the off-diagonal, but it has {}",
        size.columns
    );
    let mut diagonal = size.relaid(table.read_all::<T>()?, size.layout, Layout::ColumnMajor);
    let mut off_diagonal = diagonal.split_off(size.rows);
    if let Some(spare) = off_diagonal.pop() {
        ensure!(
            spare.partial_cmp(&T::default()).is_none_or(|order| order.is_eq()),
            "{name}: the off-diagonal is one value shorter, so its last cell must be empty, 0 or nan, not {spare}"
        );
    }
    Ok([diagonal, off_diagonal])
}
