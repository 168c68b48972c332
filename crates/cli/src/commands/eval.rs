//! `cl-actors eval`

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail, ensure};
use cl_actors_service::{Tensor, TextFormula};
use clap::Args;

use super::named::{destinations, in_own_type, output_paths, parse_pair, write_outputs};
use crate::clashes::Files;
use crate::gaps::ValuesWithGaps;
use crate::input::{self, Column, Inputs, Reader, Wanted};
use crate::machine::Machine;
use crate::output::to_stdout;
use crate::report::note;

#[derive(Args)]
#[command(
    after_help = "Examples:\n  cl-actors eval 'sum((price * amount)[price > limit])' --table sales.parquet -p limit=0.7\n  cl-actors eval 's = cumsum(x); max(cummax(s) - s)' x=returns.npy"
)]
pub struct Eval {
    /// The formula, in NumPy's notation
    #[arg(allow_hyphen_values = true)]
    formula: String,
    /// A file for an array of the formula; - for standard input. Of several columns, it gives the one of that name
    #[arg(value_name = "NAME=FILE", value_parser = parse_pair)]
    inputs: Vec<(String, String)>,
    /// A file whose columns, or whose arrays if it is an .npz, stand for the formula's other names
    #[arg(long, value_name = "FILE")]
    table: Option<PathBuf>,
    /// Give a name of the formula a number
    #[arg(short, long = "parameter", alias = "param", value_name = "NAME=NUMBER", value_parser = parse_pair)]
    parameters: Vec<(String, String)>,
    /// Write to this file, as .npy, .parquet, .csv or text by its extension. Of several results, give RESULT=OUT for each that you want [default: print all, one after another]
    #[arg(short = 'o', long = "output", value_name = "[RESULT=]OUT")]
    outputs: Vec<String>,
    /// Print the actors that the formula becomes, a line each, and run nothing
    #[arg(long, conflicts_with = "outputs")]
    explain: bool,
    #[command(flatten)]
    input: input::Options,
}

impl Eval {
    fn paths(&self) -> impl Iterator<Item = &Path> {
        self.inputs.iter().map(|(_, file)| Path::new(file)).chain(self.table.as_deref())
    }

    pub fn files(&self) -> Files {
        Files {
            inputs: self.paths().map(Path::to_owned).collect(),
            outputs: output_paths(&self.outputs),
        }
    }

    pub async fn run(self, machine: &Machine) -> Result<()> {
        let formula: TextFormula = self.formula.parse()?;
        let outputs = match &self.outputs[..] {
            [] => formula.output_names().iter().map(|name| format!("{name}=-")).collect(),
            given => given.to_vec(),
        };
        let mut request = machine.request("eval").parameter("formula", self.formula.as_str());
        for (name, _) in destinations("the formula", &outputs, formula.output_names())? {
            request = request.output(name);
        }
        for (position, (name, value)) in self.parameters.iter().enumerate() {
            ensure!(
                !["formula", "explain"].contains(&&**name),
                "a parameter cannot be called {name}"
            );
            ensure!(
                self.parameters[..position].iter().all(|(own, _)| own != name),
                "-p {name} is given twice"
            );
            request = request.parameter(name, value.as_str());
        }
        let files = self.input.files(self.paths())?;
        for (name, tensor) in machine.while_starting(|| self.read(&formula, &files))? {
            request = request.input(name, tensor);
        }
        let client = machine.full_client(&machine.job_settings()).await?;
        let response = client.call(request.parameter("explain", self.explain)).await?;
        match response.explanation() {
            Some(lines) => to_stdout(|out| writeln!(out, "{lines}")),
            None => write_outputs("the formula", &outputs, response),
        }
    }

    /// Each of the formula's arrays.
    fn read(&self, formula: &TextFormula, files: &Inputs) -> Result<Vec<(String, Tensor)>> {
        let mut sources = Vec::from_iter(
            self.inputs.iter().enumerate().map(|(file, (name, _))| (name.as_str(), file)),
        );
        let is_given =
            |name: &&str| self.inputs.iter().chain(&self.parameters).any(|(own, _)| own == name);
        for name in formula.names().filter(|name| !is_given(name)) {
            if self.table.is_none() {
                bail!(
                    "the formula uses {name}; give it as {name}=FILE or -p {name}=NUMBER, or as a column of --table FILE"
                );
            }
            sources.push((name, self.inputs.len()));
        }
        let open = |&(name, file): &(&str, usize)| {
            // A name of digits is no column's number.
            let column = Column(if name.parse::<usize>().is_ok() {
                format!("name:{name}")
            } else {
                name.to_owned()
            });
            let is_table = file == self.inputs.len();
            let wanted = match formula.may_be_matrix(name) {
                true if !is_table => Wanted::Table(None),
                true if files.is_archive(file) => Wanted::Table(Some(&column)),
                _ if is_table => Wanted::Vector(Some(&column)),
                _ => Wanted::VectorOr(&column),
            };
            files
                .open(file, wanted, None)
                .and_then(|reader| self.values_of(reader))
                .with_context(|| format!("reading {name}"))
        };
        let mut arrays = sources.iter().map(open).collect::<Result<Vec<_>>>()?;
        drop_rows_with_gaps(formula, &mut arrays)?;
        for constant in BTreeSet::from_iter(formula.constants().filter(|_| self.table.is_some())) {
            let column = Column(constant.to_owned());
            if files.open(self.inputs.len(), Wanted::Vector(Some(&column)), None).is_ok() {
                note(format_args!(
                    "{constant} is a constant; write `{constant}` for the table's column"
                ));
            }
        }
        let named = sources.into_iter().zip(arrays).map(
            |((name, _), (shape, ValuesWithGaps { values, .. }))| {
                Ok((
                    name.to_owned(),
                    Tensor::new(shape.unwrap_or_else(|| vec![values.len()]), values)?,
                ))
            },
        );
        named.collect()
    }

    /// A file's values, and their shape if they are more than one row or column.
    fn values_of(&self, reader: Reader) -> Result<Shaped> {
        let shape = Some(reader.shape())
            .filter(|shape| shape.iter().filter(|&&size| size != 1).count() > 1);
        if self.input.missing.is_none() {
            return Ok((shape, in_own_type(reader)?.into()));
        }
        let element = reader.element;
        Ok((shape, reader.into_rows(element)?))
    }
}

type Shaped = (Option<Vec<usize>>, ValuesWithGaps);

/// Leaves out each row in which any array of its length has a gap, so that the arrays stay in step.
fn drop_rows_with_gaps(formula: &TextFormula, arrays: &mut [Shaped]) -> Result<()> {
    ensure!(
        arrays.iter().all(|(shape, own)| shape.is_none() || own.gaps.is_empty()),
        "a matrix has missing values, which cannot be left out"
    );
    let rows = |len: usize| {
        let alike = arrays.iter().filter(|(_, own)| own.len() == len);
        let mut rows = Vec::from_iter(alike.flat_map(|(_, own)| own.gaps.iter().copied()));
        rows.sort_unstable();
        rows.dedup();
        rows
    };
    let gaps = Vec::from_iter(arrays.iter().map(|(_, own)| rows(own.len())));
    if let Some(count) = gaps.iter().map(Vec::len).max().filter(|&count| count > 0) {
        if let Some(part) = formula.first_use_of_places() {
            bail!(
                "{part} goes by places, which leaving out the rows with missing values would change; remove or fill those rows first"
            );
        }
        note(format_args!("the formula and its results leave out whole rows, {count} in all"));
    }
    for ((_, array), gaps) in
        arrays.iter_mut().zip(gaps).filter(|((shape, _), gaps)| shape.is_none() && !gaps.is_empty())
    {
        let values = std::mem::replace(array, Vec::<u32>::new().into()).values;
        *array = ValuesWithGaps { values, gaps }.close_gaps().0.into();
    }
    Ok(())
}
