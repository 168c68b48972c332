//! Reads a number from its decimal text. Files, JSON, TOML and parameters all come through here.

use cl_actors_kernels::f16;

use super::exact::Exact;
use super::scalar::Scalar;
use crate::error::Result;
use crate::message::{ensure, invalid, quoted};

/// Reads a number that is written with an optional point and exponent, or as `inf` or `nan`.
///
/// An integer type takes the text only if it spells exactly one of its values, as `12`, `12.0` and
/// `1.2e1` do. A float type takes the nearest value, but digits never become zero or an infinity,
/// and a plain integer is never rounded.
///
/// ```
/// use cl_actors_arrays::parse_number;
///
/// assert_eq!(parse_number::<i64>("9007199254740993.0"), Ok(9007199254740993));
/// assert_eq!(parse_number::<f32>("0.1"), Ok(0.1));
/// assert!(parse_number::<i64>("1e-400").is_err() && parse_number::<f32>("1e-60").is_err());
/// assert!(parse_number::<f32>("16777217").is_err());
/// ```
pub fn parse_number<T: Scalar>(text: &str) -> Result<T> {
    let (value, is_rounded) = parse_rounding(text)?;
    ensure!(!is_rounded, "{text:.60} has no exact form as {}", T::TYPE);
    Ok(value)
}

impl Exact {
    /// Reads a number that has no type yet: plain digits as an integer, and all else as an `f64`.
    pub(crate) fn of_digits(text: &str) -> Result<Self> {
        text.parse().map(Self::Integer).or_else(|_| parse_number(text).map(Self::Float))
    }
}

/// As [`parse_number`], for `f16`.
pub fn parse_half(text: &str) -> Result<f16> {
    let float = Exact::Float(parse_number(text)?);
    // Only as a float does -0 keep its sign.
    text.parse().ok().filter(|&integer| integer != 0).map_or(float, Exact::Integer).to_half()
}

/// As [`parse_number`], but a float type may round a plain integer. The flag says whether it did.
pub fn parse_rounding<T: Scalar>(text: &str) -> Result<(T, bool)> {
    let misfit = || invalid!("{text:.60} does not fit {}", T::TYPE);
    let Ok(value) = text.parse::<T>() else {
        ensure!(text.parse::<f64>().is_ok(), "{} is not a number", quoted(text));
        let value = whole_value(text).and_then(|whole| T::nearest(Exact::Integer(whole)));
        return value.map(|value| (value, false)).ok_or_else(misfit);
    };
    let Exact::Float(float) = value.exact() else { return Ok((value, false)) };
    if float == 0.0 || float.is_infinite() {
        let digits = text.split(['e', 'E']).next().unwrap_or_default();
        let is_lost = digits.contains(|digit| ('1'..='9').contains(&digit));
        return if is_lost { Err(misfit()) } else { Ok((value, false)) };
    }
    // Every float type holds the integers below 2^24.
    let is_rounded = float.abs() >= 16_777_216.0 && {
        let digits = text.trim_start_matches(['+', '-', '0']);
        digits.bytes().all(|byte| byte.is_ascii_digit())
            && match digits.parse::<i128>() {
                Ok(integer) => integer.unsigned_abs() != float.abs() as u128,
                Err(_) => digits != format!("{:.0}", float.abs()),
            }
    };
    Ok((value, is_rounded))
}

/// The integer that a float's text spells exactly, if there is one. No float is involved, so no
/// digit is lost.
pub(crate) fn whole_value(text: &str) -> Option<i128> {
    let (mantissa, exponent) = text.split_once(['e', 'E']).unwrap_or((text, "0"));
    let unsigned = mantissa.trim_start_matches(['+', '-']);
    let (whole, fraction) = unsigned.split_once('.').unwrap_or((unsigned, ""));
    // Zeros are held back until another digit follows, so that those at the end cannot overflow.
    let (mut value, mut zeros) = (0i128, 0i64);
    let shifted = |value: i128, places: i64| match value {
        0 => Some(0),
        _ => value.checked_mul(10i128.checked_pow(places.try_into().ok()?)?),
    };
    for digit in whole.chars().chain(fraction.chars()) {
        match digit.to_digit(10)? {
            0 => zeros += 1,
            digit => (value, zeros) = (shifted(value, zeros + 1)?.checked_add(digit.into())?, 0),
        }
    }
    if value == 0 {
        return Some(0);
    }
    let places = i64::from(exponent.parse::<i32>().ok()?) + zeros - fraction.len() as i64;
    shifted(value, places).map(|value| if mantissa.starts_with('-') { -value } else { value })
}
