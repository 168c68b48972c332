//! `cl-actors run`

use std::path::Path;

use anyhow::{Context, Result, anyhow, ensure};
use cl_actors_service::{DataType, Exact, Metadata, Tensor, TensorMetadata, Values};
use clap::Args;

use super::named::{in_own_type, output_paths, parse_pair, write_outputs};
use crate::clashes::Files;
use crate::input::{self, Column, Inputs, Wanted};
use crate::machine::Machine;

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

impl Run {
    pub fn files(&self) -> Files {
        Files {
            inputs: self.inputs.iter().map(|(_, file)| file.into()).collect(),
            outputs: output_paths(&self.outputs),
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
        write_outputs(&self.name, &self.outputs, client.call(request).await?)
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
        let has_any_shape = self.name == "upload" && input.name == "values";
        let wanted = match rank {
            _ if has_any_shape => Wanted::Vectors(column.column()),
            0 | 1 => column,
            2 => Wanted::Table(array),
            _ => Wanted::Array(rank, array),
        };
        let reader = files.open(place, wanted, like)?;
        let (name, shape) = (
            reader.name.clone(),
            if has_any_shape { reader.plain_shape() } else { reader.shape() },
        );
        let mut values = in_own_type(reader)?;
        if is_text_of_halves {
            values = halves(values).context(name)?;
        }
        let shape = match rank {
            0 => Vec::new(),
            1 if !has_any_shape => vec![values.len()],
            _ => shape,
        };
        Tensor::new(shape, values).context(input.name.clone())
    }
}

fn declared<'a>(metadata: &'a Metadata, name: &str) -> Result<&'a TensorMetadata> {
    metadata.inputs.iter().find(|input| input.name == name).with_context(|| {
        let names: Vec<&str> = metadata.inputs.iter().map(|input| input.name.as_str()).collect();
        format!("{} has no input {name:?}; it has: {}", metadata.name, names.join(", "))
    })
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
