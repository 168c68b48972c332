//! `cl-actors eigen`

use std::path::PathBuf;

use anyhow::{Context, Result, ensure};
use cl_actors_kernels::{Float, Layout, Tridiagonal};
use clap::Args;

use crate::array::{Scalar, Type};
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
    pub async fn run(self, machine: &Machine) -> Result<()> {
        let files = match &self.off_diagonal {
            Some(second) => {
                self.input.open_two([&self.diagonal, second], &self.column, false)?.into()
            }
            None => vec![self.input.open(&self.diagonal, Wanted::Diagonals, None)?],
        };
        if files.iter().all(|file| file.element == Type::F32) {
            self.solve::<f32>(machine, files, |tolerance| tolerance as f32).await
        } else {
            self.solve::<f64>(machine, files, |tolerance| tolerance).await
        }
    }

    async fn solve<T: Scalar + Float>(
        &self,
        machine: &Machine,
        files: Vec<Reader>,
        narrow: fn(f64) -> T,
    ) -> Result<()> {
        let [diagonal, off_diagonal] = match <[Reader; 2]>::try_from(files) {
            Ok([first, second]) => [first.read_all()?, second.read_all()?],
            Err(mut one) => split(one.remove(0))?,
        };
        let order = diagonal.len();
        let mut matrix = Tridiagonal::new(diagonal, off_diagonal)
            .tolerance(narrow(self.tolerance.unwrap_or_default()));
        if let Some((start, end)) = self.range {
            matrix = matrix.indices(start..end.unwrap_or(order.max(start)));
        } else if self.above.is_some() || self.up_to.is_some() {
            let limit = |text: &Option<String>, otherwise| {
                text.as_deref().map_or(Ok(otherwise), parse_number::<T>)
            };
            matrix = matrix.between(
                limit(&self.above, T::LEAST).context("--above")?,
                limit(&self.up_to, T::GREATEST).context("--up-to")?,
            );
        }
        let eigen = cl_actors_kernels::Eigen::<T>::new(&machine.device_for(T::TYPE)?).await?;
        self.output.write(&eigen.send(matrix).await?)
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
