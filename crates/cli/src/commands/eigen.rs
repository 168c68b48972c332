//! `cl-actors eigen`

use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use cl_actors_kernels::{Float, Layout, Tridiagonal};
use clap::Args;

use crate::array::{Scalar, Type, Values, with_type};
use crate::input::{self, Column, Table, name_of, parse_number};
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
        let diagonals = match &self.off_diagonal {
            Some(second) => self.input.read_two([&self.diagonal, second], &self.column)?,
            None => {
                let table = self.input.read_diagonals(&self.diagonal)?;
                with_type!(table.values.element(), T => split::<T>(table, &self.diagonal)?)
            }
        };
        if diagonals.iter().all(|values| values.element() == Type::F32) {
            self.solve::<f32>(machine, diagonals, |tolerance| tolerance as f32).await
        } else {
            self.solve::<f64>(machine, diagonals, |tolerance| tolerance).await
        }
    }

    async fn solve<T: Scalar + Float>(
        &self,
        machine: &Machine,
        [diagonal, off_diagonal]: [Values; 2],
        narrow: fn(f64) -> T,
    ) -> Result<()> {
        let diagonal = diagonal.into_exact_vec::<T>(&name_of(&self.diagonal))?;
        let off_diagonal = off_diagonal
            .into_exact_vec(&name_of(self.off_diagonal.as_ref().unwrap_or(&self.diagonal)))?;
        let order = diagonal.len();
        let mut matrix = Tridiagonal::new(diagonal, off_diagonal)
            .tolerance(narrow(self.tolerance.unwrap_or_default()));
        if let Some((start, end)) = self.range {
            matrix = matrix.indices(start..end.unwrap_or(order));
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
fn split<T: Scalar>(
    Table { values, rows, columns, layout }: Table,
    path: &Path,
) -> Result<[Values; 2]> {
    let name = name_of(path);
    ensure!(
        columns == 2,
        "{name}: one file must have two columns, the diagonal and the off-diagonal, but it has {columns}"
    );
    let values = values.into_vec::<T>(&name)?;
    let cell = |row, column| {
        values[if layout == Layout::RowMajor { 2 * row + column } else { column * rows + row }]
    };
    let [diagonal, mut off_diagonal] =
        [0, 1].map(|column| (0..rows).map(|row| cell(row, column)).collect::<Vec<T>>());
    if let Some(spare) = off_diagonal.pop() {
        ensure!(
            spare.partial_cmp(&T::default()).is_none_or(|order| order.is_eq()),
            "{name}: the off-diagonal is one value shorter, so its last cell must be empty, 0 or nan, not {spare}"
        );
    }
    Ok([diagonal.into(), off_diagonal.into()])
}
