//! A plain evaluator of drawn formulas on the host, a whole array at a time.
//!
//! An element that fails keeps its failures. They count once a result, a mask, a scan, a reduction or a
//! sort takes that element.

use std::cmp::Ordering;
use std::collections::{HashMap, HashSet};

use cl_actors_arrays::{DataType, Exact, f16};

use crate::trees::Node;

/// Words of an error's message, and the index that it names.
pub type Failure = (&'static str, Option<usize>);

#[derive(Clone)]
pub struct Cell {
    pub number: Exact,
    failures: Vec<Failure>,
    /// The element's indices before each filter. An error may name those too.
    earlier: Vec<usize>,
}

#[derive(Clone)]
pub struct Value {
    pub cells: Vec<Cell>,
    is_scalar: bool,
}

fn cell(number: Exact) -> Cell {
    Cell { number, failures: Vec::new(), earlier: Vec::new() }
}

fn array(cells: impl IntoIterator<Item = Cell>) -> Value {
    Value { cells: cells.into_iter().collect(), is_scalar: false }
}

fn integer(cell: &Cell) -> i128 {
    cell.number.integer().unwrap_or(0)
}

impl Cell {
    /// Takes the outcome of an operation on this element, which has this index unless it is a scalar.
    fn with(mut self, outcome: Result<Exact, &'static str>, index: Option<usize>) -> Self {
        self.number = outcome.unwrap_or_else(|words| {
            self.failures.extend(
                self.earlier.iter().map(|&own| Some(own)).chain([index]).map(|own| (words, own)),
            );
            Exact::Integer(1)
        });
        self
    }
}

pub struct Evaluator<'a> {
    pub inputs: &'a HashMap<String, Vec<Exact>>,
    /// The failures that count. A call must name one of them.
    pub failures: HashSet<Failure>,
}

impl Evaluator<'_> {
    /// A value all of whose elements count.
    pub fn whole(&mut self, node: &Node) -> Value {
        let mut value = self.value(node);
        value.cells.iter_mut().for_each(|cell| self.failures.extend(cell.failures.drain(..)));
        value
    }

    fn value(&mut self, node: &Node) -> Value {
        let (label, to) = (&node.label[..], node.data_type);
        match (label, &node.operands[..]) {
            (_, []) => match label.parse() {
                Ok(number) => Value {
                    cells: vec![cell(fit(Exact::Integer(number), to).unwrap())],
                    is_scalar: true,
                },
                Err(_) => array(self.inputs[label].iter().copied().map(cell)),
            },
            ("[]", [of, mask]) if mask.data_type == DataType::Bool => {
                let both = self.value(of).cells.into_iter().zip(self.whole(mask).cells).enumerate();
                array(both.filter(|(_, (_, keeps))| integer(keeps) != 0).map(
                    |(index, (mut own, _))| {
                        own.earlier.push(index);
                        own
                    },
                ))
            }
            ("[]", [of, indices]) => {
                let of = self.value(of).cells;
                array(self.places(indices, of.len()).into_iter().map(|(place, mut own)| {
                    if let Some(found) = place.map(|place| &of[place]) {
                        own.number = found.number;
                        own.failures.extend(&found.failures);
                    }
                    own
                }))
            }
            ("scatter", [base, indices, values]) => {
                let (mut base, values) = (self.value(base), self.value(values));
                for ((place, index), value) in
                    self.places(indices, base.cells.len()).into_iter().zip(values.cells)
                {
                    self.failures.extend(index.failures);
                    place.into_iter().for_each(|place| base.cells[place] = value.clone());
                }
                base
            }
            ("[1:]", [of]) => array(self.value(of).cells.into_iter().skip(1)),
            ("[:-1]", [of]) => array(self.value(of).cells.into_iter().rev().skip(1).rev()),
            ("[::2]", [of]) => array(self.value(of).cells.into_iter().step_by(2)),
            ("[::-2]", [of]) => array(self.value(of).cells.into_iter().rev().step_by(2)),
            ("concatenate", [a, b]) => array([self.value(a).cells, self.value(b).cells].concat()),
            ("arange", [len]) => array(
                (0..self.value(&len.operands[0]).cells.len() as i128).map(Exact::Integer).map(cell),
            ),
            ("sort", [of]) => {
                let mut sorted = self.whole(of);
                sorted.cells.sort_by(|a, b| order(a.number, b.number));
                sorted
            }
            ("cumsum" | "cummin" | "cummax", [of]) => self.scan(&label[3..], of, to),
            ("sum" | "mean" | "min" | "max" | "argmin" | "argmax" | "any" | "all", [of]) => {
                let outcome = reduce(label, &self.whole(of).cells, to);
                let reduced = cell(Exact::Integer(0)).with(outcome, None);
                self.failures.extend(&reduced.failures);
                Value { cells: vec![reduced], is_scalar: true }
            }
            (_, operands) => {
                let operands = Vec::from_iter(operands.iter().map(|own| self.value(own)));
                elementwise(label, &operands, to)
            }
        }
    }

    /// Each index as a place in an array of this length.
    fn places(&mut self, indices: &Node, len: usize) -> Vec<(Option<usize>, Cell)> {
        let place_of = |(at, own): (usize, Cell)| {
            let from_start = integer(&own) + if integer(&own) < 0 { len as i128 } else { 0 };
            let place = usize::try_from(from_start).ok().filter(|&place| place < len);
            (place, own.with(place.map(|_| Exact::Integer(0)).ok_or("out of range"), Some(at)))
        };
        self.value(indices).cells.into_iter().enumerate().map(place_of).collect()
    }

    fn scan(&mut self, name: &str, of: &Node, to: DataType) -> Value {
        let mut running = None;
        array(self.whole(of).cells.into_iter().enumerate().map(|(index, own)| {
            let through = *running
                .insert(running.map_or(own.number, |before| combine(name, before, own.number)));
            let own = own.with(fit(through, to), Some(index));
            // A sum of `f16` is made in `f32`, and only its cast can fail.
            self.failures.extend(own.failures.iter().filter(|_| to != DataType::F16));
            own
        }))
    }
}

/// NumPy's order, with NaN last.
fn order(a: Exact, b: Exact) -> Ordering {
    compare(a, b).unwrap_or_else(|| a.float().is_nan().cmp(&b.float().is_nan()))
}

fn compare(a: Exact, b: Exact) -> Option<Ordering> {
    if let (Exact::Integer(a), Exact::Integer(b)) = (a, b) {
        Some(a.cmp(&b))
    } else {
        a.float().partial_cmp(&b.float())
    }
}

fn combine(name: &str, a: Exact, b: Exact) -> Exact {
    match (name, a, b) {
        ("sum", Exact::Integer(a), Exact::Integer(b)) => Exact::Integer(a + b),
        ("sum", ..) => Exact::Float(a.float() + b.float()),
        _ if a.float().is_nan() => a,
        ("min", ..) if compare(a, b).is_some_and(Ordering::is_le) => a,
        ("max", ..) if compare(a, b).is_some_and(Ordering::is_ge) => a,
        _ => b,
    }
}

fn reduce(name: &str, cells: &[Cell], to: DataType) -> Result<Exact, &'static str> {
    let numbers = || cells.iter().map(|cell| cell.number);
    let sum = || numbers().fold(Exact::Integer(0), |a, b| combine("sum", a, b));
    let extreme = |name| numbers().reduce(|a, b| combine(name, a, b)).ok_or("an empty array");
    match name {
        "sum" => fit(sum(), to),
        "mean" => fit(Exact::Float(round(sum().float() / cells.len() as f64, to.wide())), to),
        "any" => Ok(Exact::Integer(cells.iter().any(|cell| integer(cell) != 0).into())),
        "all" => Ok(Exact::Integer(cells.iter().all(|cell| integer(cell) != 0).into())),
        "min" | "max" => extreme(name),
        _ => extreme(&name[3..])
            .map(|found| Exact::Integer(numbers().take_while(|&own| own != found).count() as i128)),
    }
}

fn round(float: f64, to: DataType) -> f64 {
    match to {
        DataType::F16 => f16::from_f64(float).to_f64(),
        DataType::F32 => (float as f32).into(),
        _ => float,
    }
}

/// A cast.
pub fn fit(number: Exact, to: DataType) -> Result<Exact, &'static str> {
    let fitted = match (to.integers(), number) {
        _ if to == DataType::Bool => Some(Exact::Integer((number.float() != 0.0).into())),
        (Some(all), Exact::Integer(whole)) => all.contains(&whole).then_some(number),
        (Some(all), _) => Exact::Float(number.float().trunc())
            .integer()
            .filter(|own| all.contains(own))
            .map(Exact::Integer),
        (None, Exact::Integer(whole)) if to == DataType::F32 => {
            Some(Exact::Float((whole as f32).into()))
        }
        (None, _) => Some(round(number.float(), to))
            .filter(|own| own.is_finite() == number.float().is_finite())
            .map(Exact::Float),
    };
    fitted.ok_or("does not fit")
}

fn elementwise(label: &str, operands: &[Value], to: DataType) -> Value {
    let len = operands.iter().find(|own| !own.is_scalar).map(|own| own.cells.len());
    let element = |index: usize| {
        // After a failure, lengths may differ.
        let own = |value: &Value| value.cells.get(if value.is_scalar { 0 } else { index }).cloned();
        let mut cells = Option::<Vec<Cell>>::from_iter(operands.iter().map(own))?;
        let earlier = cells.iter().flat_map(|own| own.earlier.clone()).collect::<HashSet<_>>();
        if label == "where" && cells[0].failures.is_empty() {
            cells.remove(if integer(&cells[0]) != 0 { 2 } else { 1 });
        }
        let (a, b) = (cells[0].number, cells[cells.len() - 1].number);
        let failures = cells.into_iter().flat_map(|own| own.failures).collect::<HashSet<_>>();
        let merged = Cell {
            number: a,
            failures: Vec::from_iter(failures),
            earlier: Vec::from_iter(earlier),
        };
        Some(merged.with(apply(label, operands.len(), a, b, to), len.map(|_| index)))
    };
    Value { cells: (0..len.unwrap_or(1)).map_while(element).collect(), is_scalar: len.is_none() }
}

fn apply(
    label: &str,
    count: usize,
    a: Exact,
    b: Exact,
    to: DataType,
) -> Result<Exact, &'static str> {
    let holds =
        |test: fn(Ordering) -> bool| Ok(Exact::Integer(compare(a, b).is_some_and(test).into()));
    match label {
        "<" => holds(Ordering::is_lt),
        "<=" => holds(Ordering::is_le),
        ">" => holds(Ordering::is_gt),
        ">=" => holds(Ordering::is_ge),
        "==" => holds(Ordering::is_eq),
        "!=" => Ok(Exact::Integer((compare(a, b) != Some(Ordering::Equal)).into())),
        "where" => Ok(b),
        "cast" => fit(a, to),
        "minimum" | "maximum" => Ok(combine(&label[..3], a, b)),
        _ if to.is_float() => {
            Ok(Exact::Float(round(of_floats(label, count, a.float(), b.float(), to.wide()), to)))
        }
        _ => {
            let (a, b, all) = (a.integer().unwrap(), b.integer().unwrap(), to.integers().unwrap());
            let quotient = || {
                if b == 0 {
                    Err("division by zero")
                } else {
                    Ok((a * b.signum()).div_euclid(b.abs()))
                }
            };
            let result = match label {
                "+" => Some(a + b),
                "-" => Some(if count == 1 { -a } else { a - b }),
                "*" => a.checked_mul(b),
                "//" => Some(quotient()?),
                "%" => Some(a - quotient()? * b),
                "**" if b < 0 => return Err("negative power"),
                "**" => a.checked_pow(if b > 200 { 200 + (b % 2) as u32 } else { b as u32 }),
                "&" => Some(a & b),
                "|" => Some(a | b),
                "^" => Some(a ^ b),
                "~" => Some(all.start() + all.end() - a),
                _ => Some(a.abs()),
            };
            result.filter(|own| all.contains(own)).map(Exact::Integer).ok_or("does not fit")
        }
    }
}

fn of_floats(label: &str, count: usize, a: f64, b: f64, wide: DataType) -> f64 {
    let is_opposed = a % b != 0.0 && (a % b < 0.0) != (b < 0.0);
    let result = match label {
        "+" => a + b,
        "-" if count == 1 => -a,
        "-" => a - b,
        "*" => a * b,
        "/" => a / b,
        "//" if b == 0.0 => a / b,
        "//" => {
            match round(round(round(a - a % b, wide) / b, wide) - f64::from(is_opposed), wide) {
                0.0 => 0f64.copysign(a / b),
                near => near.floor() + f64::from(near - near.floor() > 0.5),
            }
        }
        "%" if a % b == 0.0 => 0f64.copysign(b),
        "%" => a % b + if is_opposed { b } else { 0.0 },
        "sqrt" => a.sqrt(),
        "floor" => a.floor(),
        "ceil" => a.ceil(),
        _ => a.abs(),
    };
    round(result, wide)
}
