//! Python's arithmetic on single numbers, for what the host works out: literals, parameters and sizes.

use cl_actors_kernels::f16;
use cl_actors_kernels::fused::Function;

use crate::element::{DataType, Exact};

/// Whether [`apply`] has this function.
pub(super) fn has_function(function: Function) -> bool {
    use Function::*;
    matches!(function, Add | Subtract | Multiply | Divide | FloorDivide | Remainder | Power)
        || matches!(function, Negative | Minimum | Maximum | Cast)
}

/// Whether the function works on bits. [`apply`] has those for Python's integers, which have no width.
pub(super) fn is_bitwise(function: Function) -> bool {
    matches!(function, Function::And | Function::Or | Function::Xor | Function::Not)
}

/// The function of one or two numbers, or what is wrong with them. A cast changes nothing here.
pub(super) fn apply(function: Function, operands: &[Exact]) -> Result<Exact, &'static str> {
    use Function::*;
    let (a, b) = (operands[0], operands[operands.len() - 1]);
    match (function, a, b) {
        (Divide | FloorDivide | Remainder, ..) if b.float() == 0.0 => Err("division by zero"),
        (Power, Exact::Integer(_), Exact::Integer(..0)) => {
            Err("an integer cannot be raised to a negative power; make it a float")
        }
        (Cast, ..) => Ok(a),
        (_, Exact::Integer(a), Exact::Integer(b)) if function != Divide => {
            of_integers(function, a, b).map(Exact::Integer).ok_or("the integer is too large")
        }
        _ => Ok(Exact::Float(of_floats(function, a.float(), b.float()))),
    }
}

fn of_integers(function: Function, a: i128, b: i128) -> Option<i128> {
    let rounds_up = || Some(a.checked_rem(b)? != 0 && (a < 0) != (b < 0));
    match function {
        Function::Add => a.checked_add(b),
        Function::Subtract => a.checked_sub(b),
        Function::Multiply => a.checked_mul(b),
        Function::FloorDivide => Some(a.checked_div(b)? - i128::from(rounds_up()?)),
        Function::Remainder => Some(a.checked_rem(b)? + if rounds_up()? { b } else { 0 }),
        Function::Power => a.checked_pow(b.try_into().ok()?),
        Function::Negative => a.checked_neg(),
        Function::And => Some(a & b),
        Function::Or => Some(a | b),
        Function::Xor => Some(a ^ b),
        Function::Not => Some(!a),
        Function::Minimum => Some(a.min(b)),
        _ => Some(a.max(b)),
    }
}

fn of_floats(function: Function, a: f64, b: f64) -> f64 {
    let remainder = || match a % b {
        0.0 => 0f64.copysign(b),
        rest if (rest < 0.0) != (b < 0.0) => rest + b,
        rest => rest,
    };
    match function {
        Function::Add => a + b,
        Function::Subtract => a - b,
        Function::Multiply => a * b,
        Function::Divide => a / b,
        Function::FloorDivide => ((a - a % b) / b).round() - f64::from(remainder() != a % b),
        Function::Remainder => remainder(),
        Function::Power => a.powf(b),
        Function::Negative => -a,
        Function::Minimum => a.min(b),
        _ => a.max(b),
    }
}

/// The number as a value of this type, if the type's range holds it. Floats round to the nearest, and
/// become integers by dropping their fraction.
pub(super) fn cast(number: Exact, to: DataType) -> Option<Exact> {
    let rounded = match (to, number) {
        (DataType::Bool, _) => return Some(Exact::Integer((number.float() != 0.0).into())),
        (DataType::F16, _) => f16::from_f64(number.float()).to_f64(),
        (DataType::F32, Exact::Integer(integer)) => (integer as f32).into(),
        (DataType::F32, Exact::Float(float)) => (float as f32).into(),
        (DataType::F64, _) => number.float(),
        (_, Exact::Integer(whole)) => return to.integers()?.contains(&whole).then_some(number),
        (_, Exact::Float(float)) => {
            return cast(Exact::Integer(Exact::Float(float.trunc()).integer()?), to);
        }
    };
    (rounded.is_finite() == number.float().is_finite()).then_some(Exact::Float(rounded))
}

/// The bits in memory of a number that has this type.
pub(super) fn to_bits(number: Exact, data_type: DataType) -> u64 {
    match data_type {
        DataType::F16 => f16::from_f64(number.float()).to_bits().into(),
        DataType::F32 => (number.float() as f32).to_bits().into(),
        DataType::F64 => number.float().to_bits(),
        _ => number.integer().unwrap_or_default() as u64,
    }
}

/// The number that these bytes in memory hold.
pub(super) fn from_bytes(bytes: &[u8], data_type: DataType) -> Exact {
    let mut word = [0; 8];
    word[..bytes.len()].copy_from_slice(bytes);
    let (bits, unused) = (u64::from_le_bytes(word), 64 - 8 * bytes.len());
    match data_type {
        DataType::Bool => Exact::Integer((bits != 0).into()),
        DataType::F16 => Exact::Float(f16::from_bits(bits as u16).to_f64()),
        DataType::F32 => Exact::Float(f32::from_bits(bits as u32).into()),
        DataType::F64 => Exact::Float(f64::from_bits(bits)),
        _ if data_type.integers().is_some_and(|all| *all.start() < 0) => {
            Exact::Integer(((bits as i64) << unused >> unused).into())
        }
        _ => Exact::Integer(bits.into()),
    }
}
