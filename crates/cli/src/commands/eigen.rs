//! `cl-actors eigen`

use std::path::PathBuf;

use anyhow::{Context, Result, bail, ensure};
use cl_actors_service::{DataType, Request, Scalar, parse_number};
use clap::Args;

use crate::clashes::Files;
use crate::gaps::ValuesWithGaps;
use crate::input::{self, Column, Reader, Wanted};
use crate::machine::Machine;
use crate::output::Output;

#[derive(Args)]
#[command(after_help = "Example:\n  cl-actors eigen diagonal.npy off_diagonal.npy --range 0..10")]
pub struct Eigen {
    /// A file with the diagonal, or with both diagonals as two columns
    diagonal: PathBuf,
    /// A file with the off-diagonal, which is one value shorter
    off_diagonal: Option<PathBuf>,
    /// Stop at this absolute error, instead of at full precision
    #[arg(long, value_name = "T", allow_hyphen_values = true)]
    tolerance: Option<String>,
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
        let inputs = self.input.whole_files(self.files().inputs.iter().map(PathBuf::as_path))?;
        let files: Vec<Reader> = machine.while_starting(|| match self.off_diagonal {
            Some(_) => Ok(inputs.open_two(&self.column, false)?.into()),
            None => Ok(vec![inputs.open(0, Wanted::Diagonals, None)?]),
        })?;
        let element = DataType::float_for(&Vec::from_iter(files.iter().map(|file| file.element)));
        let request = match element {
            DataType::F32 => self.fill::<f32>(machine.request("eigen"), files)?,
            _ => self.fill::<f64>(machine.request("eigen"), files)?,
        };
        let mut answer = machine.client_for(element).await?.call(request).await?;
        self.output.write("eigenvalues", answer.take("eigenvalues")?)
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
        let tolerance = self.tolerance.as_deref().map_or(Ok(0.0), parse_number::<f64>);
        let request = request.parameter("tolerance", tolerance.context("--tolerance")?);
        Ok(request.input("diagonal", diagonal).input("off_diagonal", off_diagonal))
    }
}

/// The diagonal and the off-diagonal, from two columns.
fn split<T: Scalar>(table: Reader) -> Result<[Vec<T>; 2]> {
    let (name, columns) = (table.name.clone(), table.size().columns());
    ensure!(
        columns == 2,
        "{name}: one file must have two columns, the diagonal and the off-diagonal, but it has {columns}"
    );
    let ValuesWithGaps { values, gaps } = table.into_rows(T::TYPE)?;
    if let Some(gap) = gaps.iter().find(|&&gap| gap + 1 < values.len()) {
        bail!(
            "{name}: the row at index {} has a null; only the last may lack its off-diagonal value",
            gap / 2
        );
    }
    let values = values.into_vec::<T>()?;
    let [diagonal, mut off_diagonal]: [Vec<T>; 2] =
        [0, 1].map(|column| values.iter().skip(column).step_by(2).copied().collect());
    if let Some(spare) = off_diagonal.pop() {
        ensure!(
            spare.partial_cmp(&T::default()).is_none_or(|order| order.is_eq()),
            "{name}: the off-diagonal is one value shorter, so its last cell must be empty, 0 or nan, not {spare}"
        );
    }
    Ok([diagonal, off_diagonal])
}
