//! Writes a result for each key: a row with the key, and then its result.

use std::io::{BufWriter, Write};
use std::sync::Arc;

use anyhow::{Context, Result};
use arrow_array::{RecordBatch, StringArray};
use cl_actors_service::with_type;

use super::parquet;
use super::text::Digits;
use crate::gaps::ValuesWithGaps;
use crate::input::{KeyKind, Keys};
use crate::staged::Staged;
use crate::times;

/// Appends the value at an index to a line.
type Cells = Box<dyn Fn(usize, &mut Vec<u8>)>;

fn numbers(ValuesWithGaps { values, gaps }: ValuesWithGaps) -> Result<Cells> {
    with_type!(values.data_type(), T => {
        let values = values.into_vec::<T>()?;
        Ok(Box::new(move |index, line| match gaps.binary_search(&index) {
            Ok(_) => line.extend(b"nan"),
            Err(_) => values[index].push_to(line),
        }))
    })
}

/// A text is quoted as in CSV if it could be taken for anything but one cell.
fn push_text(text: &[u8], separator: u8, line: &mut Vec<u8>) {
    let is_special = |byte: &u8| *byte == separator || b"\"\r\n".contains(byte);
    if !text.is_empty() && !text.iter().any(is_special) {
        return line.extend(text);
    }
    line.push(b'"');
    line.extend(
        text.iter().flat_map(|&byte| std::iter::repeat_n(byte, 1 + usize::from(byte == b'"'))),
    );
    line.push(b'"');
}

pub fn as_text(
    mut out: Staged,
    keys: Keys,
    results: ValuesWithGaps,
    separator: u8,
) -> Result<Staged> {
    let (len, result) = (results.len(), numbers(results)?);
    let key: Cells = match keys.kind {
        KeyKind::Numbers => numbers(keys.values)?,
        KeyKind::Times(stored) => {
            let all = keys.values.values.convert::<i64>(0, None)?;
            Box::new(move |index, line| {
                push_text(times::text_of(all[index], &stored).as_bytes(), separator, line);
            })
        }
        KeyKind::Texts(texts) => {
            let places = keys.values.values.into_vec::<u32>()?;
            Box::new(move |index, line| push_text(&texts[places[index] as usize], separator, line))
        }
    };
    let (mut buffered, mut line) = (BufWriter::new(&mut out), Vec::new());
    for index in 0..len {
        key(index, &mut line);
        line.push(separator);
        result(index, &mut line);
        line.push(b'\n');
        buffered.write_all(&line)?;
        line.clear();
    }
    buffered.flush()?;
    drop(buffered);
    Ok(out)
}

pub fn as_parquet(out: Staged, keys: Keys, name: &str, results: ValuesWithGaps) -> Result<Staged> {
    let column = match keys.kind {
        KeyKind::Numbers => parquet::column(keys.values)?,
        KeyKind::Times(stored) => times::for_parquet(&parquet::column(keys.values)?, stored)?,
        KeyKind::Texts(texts) => {
            let places = keys.values.values.into_vec::<u32>()?;
            let own = places.iter().map(|&place| std::str::from_utf8(&texts[place as usize]));
            let own = own.collect::<Result<Vec<_>, _>>();
            Arc::new(StringArray::from(own.context("a key is not UTF-8, which Parquet needs")?))
        }
    };
    let key_name = if keys.name == name { "key" } else { &keys.name };
    let columns = [(key_name, column, true), (name, parquet::column(results)?, true)];
    let batch = RecordBatch::try_from_iter_with_nullable(columns)?;
    let mut writer = parquet::writer(out, batch.schema())?;
    writer.write(&batch)?;
    Ok(writer.into_inner()?)
}
