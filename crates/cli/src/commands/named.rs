//! What `run` and `eval` share: inputs and outputs that go by their names.

use std::path::PathBuf;

use anyhow::{Context, Result, bail};
use cl_actors_kernels::Layout;
use cl_actors_service::{Response, Values};

use crate::input::Reader;
use crate::output::{Output, to_stdout};

/// How many values of a narrow array are read at a time, and so held in their wide type.
const PIECE_LEN: usize = 1 << 16;

pub fn parse_pair(text: &str) -> Result<(String, String)> {
    let (name, value) = text.split_once('=').context("it must be a name, = and a value")?;
    Ok((name.to_owned(), value.to_owned()))
}

/// A file's values, row by row. A NumPy array of fewer than 32 bits keeps its type.
pub fn in_own_type(mut reader: Reader) -> Result<Values> {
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

/// The files that these values of `-o` name.
pub fn output_paths(options: &[String]) -> Vec<PathBuf> {
    let path = |text: &String| text.split_once('=').map_or(&**text, |(_, path)| path).into();
    options.iter().map(path).chain(options.is_empty().then(|| "-".into())).collect()
}

/// Writes each output that a value of `-o` asks for, or prints the handles that came in their place. `giver` is what a message calls their source.
pub fn write_outputs(giver: &str, options: &[String], mut response: Response) -> Result<()> {
    match Vec::from_iter(response.handles())[..] {
        [] => {}
        [(_, handle)] => return to_stdout(|out| writeln!(out, "{handle}")),
        ref all => {
            return to_stdout(|out| {
                all.iter().try_for_each(|(name, handle)| writeln!(out, "{name}={handle}"))
            });
        }
    }
    let names: Vec<String> = response.outputs.iter().map(|(name, _)| name.clone()).collect();
    let destinations = destinations(giver, options, &names)?;
    let tensors =
        destinations.iter().map(|(name, _)| response.take(name)).collect::<Result<Vec<_>, _>>()?;
    let has_several = destinations.len() > 1;
    destinations
        .into_iter()
        .zip(tensors)
        .try_for_each(|((name, path), tensor)| Output::to(path, has_several).write(&name, tensor))
}

/// The name and the file of each output that the user wants.
pub fn destinations(
    giver: &str,
    options: &[String],
    names: &[String],
) -> Result<Vec<(String, PathBuf)>> {
    let which = || {
        format!("{giver} gives {}; write -o OUTPUT=OUT for each that you want", names.join(", "))
    };
    let destination = |text: &str| match (text.split_once('='), names) {
        (Some((name, path)), _) if names.iter().any(|known| known == name) => {
            Ok((name.to_owned(), path.into()))
        }
        (None, [only]) => Ok((only.clone(), text.into())),
        _ => bail!(which()),
    };
    match (options, names) {
        ([], []) => Ok(Vec::new()),
        ([], _) => Ok(vec![destination("-")?]),
        (outputs, _) => outputs.iter().map(|text| destination(text)).collect(),
    }
}
