//! A tensor's values in JSON. Each is parsed as its own type, so none passes through an `f64`.
//!
//! JSON has no NaN or infinity. They are written as the strings `"NaN"`, `"Infinity"` and
//! `"-Infinity"`, which NumPy converts, and are also read bare, as Python's encoders write them.

use std::io::Write;

use bytemuck::cast_slice;
use cl_actors_arrays::{
    DataType, Exact, MOST_DIMENSIONS, Scalar, Values, count_of, f16, parse_half, parse_rounding,
    with_type,
};

use crate::admission::Ticket;
use crate::error::{Result, ensure, invalid, quoted};
use crate::model::protocol_name;

const NOT_FINITE: [&str; 3] = ["NaN", "Infinity", "-Infinity"];

/// Reads valid JSON that is a flat array, or arrays nested as the shape says.
pub fn read(json: &str, data_type: DataType, shape: &[usize], ticket: &Ticket) -> Result<Values> {
    let count = count_of(shape)?;
    ensure!(json.starts_with('['), "its data must be an array");
    ensure!(
        count <= json.len() / 2,
        "the shape {shape:?} has {count} values, but its data has fewer"
    );
    ticket.reserve((count * data_type.bytes()) as u64)?;
    match data_type {
        DataType::Bool => {
            let flag = |word: &str| {
                ["false", "true"].iter().position(|known| *known == word).map(|flag| flag as u8)
            };
            collect(json, data_type, shape, flag).map(Values::Bool)
        }
        DataType::F16 => collect(json, data_type, shape, half).map(Values::F16),
        _ => {
            // Narrow integers are read as their wide type first.
            if data_type.is_narrow() {
                ticket.reserve((count * data_type.wide().bytes()) as u64)?;
            }
            with_type!(data_type, T => Values::from(collect(json, data_type, shape, parse::<T>)?))
                .into_type(data_type)
        }
    }
}

fn parse<T: Scalar>(word: &str) -> Option<T> {
    match word.strip_prefix('"').and_then(|word| word.strip_suffix('"')) {
        Some(text) => NOT_FINITE.contains(&text).then(|| text.parse().ok())?,
        None => {
            // Some encoders write a large float as its shortest digits, filled up with zeros.
            let is_shortest =
                |value: T| word == value.to_string() || word == value.exact().float().to_string();
            let (value, is_rounded) = parse_rounding(word).ok()?;
            (!is_rounded || is_shortest(value)).then_some(value)
        }
    }
}

fn half(word: &str) -> Option<f16> {
    if word.starts_with('"') { parse(word).map(f16::from_f64) } else { parse_half(word).ok() }
}

fn collect<T>(
    json: &str,
    data_type: DataType,
    shape: &[usize],
    parse: impl Fn(&str) -> Option<T>,
) -> Result<Vec<T>> {
    let count: usize = shape.iter().product();
    let is_nested = json[1..].trim_start().starts_with('[');
    let sizes = if is_nested { shape } else { &[count][..] };
    let misfit = || match is_nested {
        true => invalid!("its data is not nested as the shape {shape:?} says"),
        false => {
            invalid!("the shape {shape:?} has {count} values, but its data has another number")
        }
    };
    // How many items each open array has so far.
    let (mut items, mut depth) = ([0; MOST_DIMENSIONS + 1], 0);
    let mut values = Vec::with_capacity(count);
    for piece in json.split_inclusive(['[', ']', ',']) {
        let (word, mark) = piece.split_at_checked(piece.len() - 1).ok_or_else(misfit)?;
        let word = word.trim_ascii();
        if !word.is_empty() {
            if depth != sizes.len() || values.len() == count {
                return Err(misfit());
            }
            let unfit = || {
                invalid!(
                    "{} at index {} is no {}",
                    quoted(word),
                    values.len(),
                    protocol_name(data_type)
                )
            };
            values.push(parse(word).ok_or_else(unfit)?);
            items[depth] += 1;
        }
        match mark {
            "[" if depth < sizes.len() => {
                items[depth] += 1;
                depth += 1;
                items[depth] = 0;
            }
            "]" if depth > 0 && items[depth] == sizes[depth - 1] => depth -= 1,
            "," => {}
            _ => return Err(misfit()),
        }
    }
    Ok(values)
}

/// The text with its bare NaNs and infinities in quotes, if it has any.
pub fn with_quoted_floats(json: &[u8], ticket: &Ticket) -> Result<Option<Vec<u8>>> {
    let bare = || {
        let (mut place, mut in_string) = (0, false);
        std::iter::from_fn(move || {
            while let Some(&byte) = json.get(place) {
                let rest = &json[place..];
                place += if in_string && byte == b'\\' { 2 } else { 1 };
                in_string ^= byte == b'"';
                if !in_string
                    && let Some(word) =
                        NOT_FINITE.iter().find(|word| rest.starts_with(word.as_bytes()))
                {
                    place += word.len() - 1;
                    return Some(place - word.len()..place);
                }
            }
            None
        })
    };
    let len = json.len() + 2 * bare().count();
    if len == json.len() {
        return Ok(None);
    }
    ticket.reserve(len as u64)?;
    let (mut text, mut done) = (Vec::with_capacity(len), 0);
    for word in bare() {
        [&json[done..word.start], b"\"", &json[word.clone()], b"\""]
            .iter()
            .for_each(|piece| text.extend_from_slice(piece));
        done = word.end;
    }
    text.extend_from_slice(&json[done..]);
    Ok(Some(text))
}

/// Writes a flat array. An `f32` gets the digits of its `f64`, since most readers round to that first.
pub fn write(out: &mut Vec<u8>, values: &Values) {
    if values.data_type().is_narrow() && values.data_type() != DataType::Bool {
        return write(out, &values.widened());
    }
    out.push(b'[');
    match values {
        Values::Bool(flags) => flags
            .iter()
            .for_each(|&flag| out.extend_from_slice(if flag == 0 { b"false," } else { b"true," })),
        _ => with_type!(values.data_type(), T => for value in cast_slice::<u8, T>(values.bytes()) {
            write_number(out, value.exact());
            out.push(b',');
        }),
    }
    out.pop_if(|last| *last == b',');
    out.push(b']');
}

pub fn write_number(out: &mut Vec<u8>, number: Exact) {
    // Writing to a vector cannot fail.
    match number {
        Exact::Integer(integer) => drop(serde_json::to_writer(out, &integer)),
        Exact::Float(float) if float.is_finite() => drop(serde_json::to_writer(out, &float)),
        Exact::Float(float) => {
            let word = NOT_FINITE[if float.is_nan() { 0 } else { 1 + usize::from(float < 0.0) }];
            drop(write!(out, "\"{word}\""));
        }
    }
}
