//! The OpenCL C of each function. Values have their type's wide type, and booleans are masks.

use super::pass::Function::{self, *};
use crate::element::{Class, DataType};

/// The type of a term's variable.
pub(super) fn variable_type(data_type: DataType) -> String {
    match data_type {
        DataType::Bool => "MASK".to_owned(),
        _ => format!("SIMD_OF({})", wide(data_type)),
    }
}

pub(super) fn wide(data_type: DataType) -> &'static str {
    data_type.wide().in_kernels()
}

/// A value as it lies in memory, as a term.
pub(super) fn from_memory(stored: &str, data_type: DataType) -> String {
    match data_type {
        DataType::Bool => format!("TRUTH({stored} != (uchar)0)"),
        DataType::F16 => format!("from_half({stored})"),
        _ => format!("CONVERT({}, {stored})", wide(data_type)),
    }
}

/// The reverse.
pub(super) fn to_memory(term: &str, data_type: DataType) -> String {
    match data_type {
        DataType::Bool => format!("CONVERT(uchar, CHOOSE(uint, {term}, 1, 0))"),
        DataType::F16 => format!("to_half_float({term})"),
        _ => format!("CONVERT({}, {term})", data_type.in_kernels()),
    }
}

/// About how many instructions a function takes.
pub(super) fn weight(function: Function, data_type: DataType) -> usize {
    match function {
        Sin | Cos | Power | FloorDivide | Remainder => 80,
        Exp | Log | Tanh | Divide | Sqrt => 3 * data_type.wide().bytes(),
        _ if data_type.is_float() => 1,
        _ => 3,
    }
}

/// Statements that set the variable `result`, and the mask `fails` where the function fails. Its first
/// operand has the type `from`.
pub(super) fn statements(
    function: Function,
    operands: &[String],
    [from, to]: [DataType; 2],
    [result, fails]: [&str; 2],
) -> String {
    let (a, b) = (&operands[0], &operands[operands.len() - 1]);
    let compare = |op: &str| match from {
        DataType::F32 => format!("COMPARE_float({a}, {op}, {b})"),
        _ => format!("TRUTH({a} {op} {b})"),
    };
    let mark = |mark: &str| format!("{a} {mark} {b}");
    let value = match function {
        Less => compare("<"),
        LessEqual => compare("<="),
        Equal => compare("=="),
        NotEqual => compare("!="),
        And => mark("&"),
        Or => mark("|"),
        Xor => mark("^"),
        Not if to == DataType::Bool => format!("!{a}"),
        Not if to.class() == Class::Unsigned => format!("{a} ^ {}", limits(to, to)[1]),
        Not => format!("~{a}"),
        Where if to == DataType::Bool => format!("({a} & {}) | (!{a} & {b})", operands[1]),
        Where => format!("CHOOSE({}, {a}, {}, {b})", wide(to), operands[1]),
        OfSomething => return format!("{result} = {a}, {fails} = TRUTH({b} == 0L);"),
        Cast => return cast(a, [from, to], [result, fails]),
        _ if to.is_float() => return of_floats(function, [a, b], to, [result, fails]),
        Minimum => format!("min({a}, {b})"),
        Maximum => format!("max({a}, {b})"),
        _ => {
            let operands = operands.join(", ");
            let call = format!(
                "{result} = {}_{}({operands}, &{fails});",
                checked_name(function),
                wide(to)
            );
            let narrows = to.is_narrow() && function.can_fail(from, to);
            return if narrows {
                format!("{call} {fails} |= {};", is_outside(result, to.wide(), to))
            } else {
                call
            };
        }
    };
    format!("{result} = {value};")
}

/// The function in `integers.cl`.
fn checked_name(function: Function) -> &'static str {
    match function {
        Add => "add",
        Subtract => "subtract",
        Multiply | FiniteProduct => "multiply",
        FloorDivide => "floor_divide",
        Remainder => "floor_remainder",
        Power => "power",
        Negative => "negative",
        Abs => "magnitude",
        Divisor => "divisor",
        Exponent => "exponent",
        Index => "index_into",
        _ => "no_function_of_integers",
    }
}

fn of_floats(
    function: Function,
    [a, b]: [&str; 2],
    to: DataType,
    [result, fails]: [&str; 2],
) -> String {
    let of_both = |name: &str| format!("{name}_{}({a}, {b})", wide(to));
    let value = match function {
        Add => format!("{a} + {b}"),
        Subtract => format!("{a} - {b}"),
        Multiply | FiniteProduct => format!("{a} * {b}"),
        Divide => format!("{a} / {b}"),
        Negative => format!("-{a}"),
        Power => of_both("power"),
        Sin => format!("sine_{}({a})", wide(to)),
        Cos => format!("cosine_{}({a})", wide(to)),
        Abs => format!("fabs({a})"),
        Minimum => of_both("minimum"),
        Maximum => of_both("maximum"),
        FloorDivide => of_both("floor_divide"),
        Remainder => of_both("floor_remainder"),
        _ => format!("{function:?}({a})").to_lowercase(),
    };
    // As in NumPy, arithmetic on `f16` is done in `f32`, and each result is rounded.
    let value =
        if to == DataType::F16 { format!("from_half(to_half_float({value}))") } else { value };
    match function {
        FiniteProduct => {
            format!(
                "{result} = {value}, {fails} = TRUTH(isinf({result}) & isfinite({a}) & isfinite({b}));"
            )
        }
        _ => format!("{result} = {value};"),
    }
}

/// The least and the greatest integer of `to` that `from` has, as constants of `from`'s wide type.
fn limits(from: DataType, to: DataType) -> [String; 2] {
    let [own, other] = [from, to].map(|data_type| data_type.integers().unwrap_or(0..=0));
    let ends = [*own.start().max(other.start()), *own.end().min(other.end())];
    ends.map(|end| format!("({}){:#x}ul", wide(from), end as u64))
}

/// Whether an integer of the type `from` lies outside the type `to`.
fn is_outside(value: &str, from: DataType, to: DataType) -> String {
    let [least, greatest] = limits(from, to);
    format!("TRUTH({value} < {least}) | TRUTH({value} > {greatest})")
}

fn cast(a: &str, [from, to]: [DataType; 2], [result, fails]: [&str; 2]) -> String {
    let (source, target) = (wide(from), wide(to));
    match to.integers() {
        _ if from == DataType::Bool && to == DataType::Bool => format!("{result} = {a};"),
        _ if from == DataType::Bool => format!("{result} = CHOOSE({target}, {a}, 1, 0);"),
        _ if to == DataType::Bool => format!("{result} = TRUTH({a} != ({source})0);"),
        Some(integers) if from.is_float() => {
            // Both ends are 0 or powers of two, which every float type holds.
            let [start, end] =
                [*integers.start(), integers.end() + 1].map(|end| format!("{end}.0f"));
            format!(
                "{fails} = !(TRUTH(trunc({a}) >= {start}) & TRUTH({a} < {end})), \
                 {result} = CONVERT({target}, CHOOSE({source}, {fails}, 0, {a}));"
            )
        }
        Some(_) => {
            format!("{result} = CONVERT({target}, {a}), {fails} = {};", is_outside(a, from, to))
        }
        None => {
            let value = match (from, to) {
                (DataType::F64, DataType::F16) => format!("from_half(to_half_double({a}))"),
                (_, DataType::F16) => format!("from_half(to_half_float(CONVERT(float, {a})))"),
                _ => format!("CONVERT({target}, {a})"),
            };
            let is_finite =
                if from.is_float() { format!(" & TRUTH(isfinite({a}))") } else { String::new() };
            format!("{result} = {value}, {fails} = TRUTH(isinf({result})){is_finite};")
        }
    }
}
