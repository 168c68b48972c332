//! `cl-actors run`

use std::path::{Path, PathBuf};

use anyhow::{Context, Result, anyhow, bail, ensure};
use cl_actors_kernels::Layout;
use cl_actors_service::{DataType, Exact, Metadata, Tensor, TensorMetadata, Values};
use clap::Args;

use crate::clashes::Files;
use crate::input::{self, Column, Inputs, Reader, Wanted};
use crate::machine::Machine;
use crate::output::Output;

/// How many values of a narrow array are read at a time, and so held in their wide type.
const PIECE_LEN: usize = 1 << 16;

#[derive(Args)]
#[command(
    after_help = "Example:\n  cl-actors run softmax scores=scores.csv -p temperature=2 --config config/example.toml"
)]
pub struct Run {
    /// The pipeline
    name: String,
    /// A file for each of its inputs; - for standard input
    #[arg(value_name = "INPUT=FILE", value_parser = parse_pair)]
    inputs: Vec<(String, String)>,
    /// Set a parameter. A parameter with an input's name gives that input as the handle or name of resident data
    #[arg(short, long = "parameter", alias = "param", value_name = "NAME=VALUE", value_parser = parse_pair)]
    parameters: Vec<(String, String)>,
    /// Write to this file, as .npy, .parquet, .csv or text by its extension. If the pipeline has several outputs, give OUTPUT=OUT for each that you want, with - for standard output
    #[arg(short = 'o', long = "output", value_name = "[OUTPUT=]OUT")]
    outputs: Vec<String>,
    /// The column to read where an input has one dimension, or the array of an .npz file. Give it once for all files, or once for each
    #[arg(long, value_name = "NAME|NUMBER")]
    column: Vec<Column>,
    #[command(flatten)]
    input: input::Options,
}

fn parse_pair(text: &str) -> Result<(String, String)> {
    let (name, value) = text.split_once('=').context("it must be a name, = and a value")?;
    Ok((name.to_owned(), value.to_owned()))
}

impl Run {
    pub fn files(&self) -> Files {
        let path = |text: &String| text.split_once('=').map_or(&**text, |(_, path)| path).into();
        let stdout = self.outputs.is_empty().then(|| "-".into());
        Files {
            inputs: self.inputs.iter().map(|(_, file)| file.into()).collect(),
            outputs: self.outputs.iter().map(path).chain(stdout).collect(),
        }
    }

    pub async fn run(self, machine: &Machine) -> Result<()> {
        let files = self.input.whole_files(self.inputs.iter().map(|(_, file)| Path::new(file)))?;
        ensure!(
            [0, 1, self.inputs.len()].contains(&self.column.len()),
            "give --column once, or once for each file"
        );
        let client = machine.full_client(&machine.job_settings()).await?;
        let metadata = client.describe(&self.name).await?;
        let mut request = machine.request(&self.name);
        for (name, value) in &self.parameters {
            request = request.parameter(name, value.as_str());
        }
        for (place, (name, _)) in self.inputs.iter().enumerate() {
            request = request.input(name, self.read(declared(&metadata, name)?, &files, place)?);
        }
        let mut response = client.call(request).await?;
        if let Some(handle) = response.handle() {
            return crate::output::to_stdout(|out| writeln!(out, "{handle}"));
        }

        let names: Vec<String> = response.outputs.iter().map(|(name, _)| name.clone()).collect();
        let destinations = self.destinations(&names)?;
        let tensors = destinations
            .iter()
            .map(|(name, _)| response.take(name))
            .collect::<Result<Vec<_>, _>>()?;
        let has_several = destinations.len() > 1;
        destinations.into_iter().zip(tensors).try_for_each(|((name, path), tensor)| {
            Output::to(path, has_several).write(&name, tensor)
        })
    }

    /// Reads the file at this place, with as many dimensions as the input has.
    fn read(&self, input: &TensorMetadata, files: &Inputs, place: usize) -> Result<Tensor> {
        let declared = Some(input.datatype).filter(|_| !input.any_datatype);
        let is_text_of_halves = declared == Some(DataType::F16) && files.is_text(place);
        let like =
            if is_text_of_halves { Some(DataType::F64) } else { declared.map(DataType::wide) };
        let has_axis = input.any_datatype && self.parameters.iter().any(|(name, _)| name == "axis");
        let column = match &self.column[..] {
            [all] if self.inputs.len() > 1 => Wanted::VectorOr(all),
            each => Wanted::Vector(each.get(place)),
        };
        let array = column.column().filter(|_| files.is_archive(place));
        let rank = input.shape.len() + usize::from(has_axis);
        let wanted = match rank {
            0 | 1 => column,
            2 => Wanted::Table(array),
            _ => Wanted::Array(rank, array),
        };
        let reader = files.open(place, wanted, like)?;
        let (name, shape) = (reader.name.clone(), reader.shape());
        let mut values = in_own_type(reader)?;
        if is_text_of_halves {
            values = halves(values).context(name)?;
        }
        let shape = match rank {
            0 => Vec::new(),
            1 => vec![values.len()],
            _ => shape,
        };
        Tensor::new(shape, values).context(input.name.clone())
    }

    /// The name and the file of each output that the user wants.
    fn destinations(&self, names: &[String]) -> Result<Vec<(String, PathBuf)>> {
        let which = || {
            format!(
                "{} gives {}; write -o OUTPUT=OUT for each that you want",
                self.name,
                names.join(", ")
            )
        };
        let destination = |text: &str| match (text.split_once('='), names) {
            (Some((name, path)), _) if names.iter().any(|known| known == name) => {
                Ok((name.to_owned(), path.into()))
            }
            (None, [only]) => Ok((only.clone(), text.into())),
            _ => bail!(which()),
        };
        match (&self.outputs[..], names) {
            ([], []) => Ok(Vec::new()),
            ([], _) => Ok(vec![destination("-")?]),
            (outputs, _) => outputs.iter().map(|text| destination(text)).collect(),
        }
    }
}

fn declared<'a>(metadata: &'a Metadata, name: &str) -> Result<&'a TensorMetadata> {
    metadata.inputs.iter().find(|input| input.name == name).with_context(|| {
        let names: Vec<&str> = metadata.inputs.iter().map(|input| input.name.as_str()).collect();
        format!("{} has no input {name:?}; it has: {}", metadata.name, names.join(", "))
    })
}

/// A file's values, row by row. A NumPy array of fewer than 32 bits keeps its type.
fn in_own_type(mut reader: Reader) -> Result<Values> {
    let wide = reader.element;
    let is_in_order = reader.size().layout == Layout::RowMajor;
    let Some(narrow) = reader.narrow_type().filter(|_| is_in_order) else {
        let own = reader.narrow_type().unwrap_or(wide);
        return Ok(reader.into_rows(wide)?.values.into_type(own)?);
    };
    let mut values = Values::zeros(narrow, 0);
    loop {
        let piece = reader.batch(PIECE_LEN)?.values.into_type(narrow)?;
        if piece.is_empty() {
            return Ok(values);
        }
        let start = values.bytes().len();
        values.grow(values.len() + piece.len());
        values.bytes_mut()[start..].copy_from_slice(piece.bytes());
    }
}

/// Rounds the fractions of a text to `f16`. A whole number must be exact.
fn halves(values: Values) -> Result<Values> {
    let half = |(index, float): (usize, f64)| {
        let whole = Exact::Float(float).integer().filter(|&integer| integer != 0);
        let half = whole.map_or(Exact::Float(float), Exact::Integer).to_half();
        half.map_err(|error| anyhow!("{error} at index {index}"))
    };
    let floats = values.into_vec::<f64>()?.into_iter();
    Ok(floats.enumerate().map(half).collect::<Result<Vec<_>>>()?.into())
}
