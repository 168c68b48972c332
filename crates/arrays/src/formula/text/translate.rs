//! Gives a parsed text its meaning, which is NumPy's.

use cl_actors_kernels::Op;
use cl_actors_kernels::fused::Function::{self, *};

use super::groups::{Named, OF_GROUPS, keyed_call};
use crate::element::{DataType, Exact};
use crate::error::Result;
use crate::formula::explain::symbol_of;
use crate::formula::graph::{Graph, Id, Origin, Rank, Reduction};
use crate::message::{listed, quoted};
use crate::syntax::{Expression, Statements, SyntaxKind};

impl Expression {
    /// Whether it is a name that stands for a number. One between backticks never does.
    pub(super) fn is_constant(&self, text: &str) -> bool {
        matches!(self.span.of(text), "inf" | "nan" | "pi" | "True" | "False")
    }
}

const OPERATORS: [Function; 14] = [
    Add,
    Subtract,
    Multiply,
    Divide,
    FloorDivide,
    Remainder,
    Power,
    Less,
    LessEqual,
    Equal,
    NotEqual,
    And,
    Or,
    Xor,
];

/// The functions of each element, with the number of their arguments.
const ELEMENTWISE: [(Function, usize); 12] = [
    (Where, 3),
    (Minimum, 2),
    (Maximum, 2),
    (Abs, 1),
    (Sqrt, 1),
    (Exp, 1),
    (Log, 1),
    (Sin, 1),
    (Cos, 1),
    (Tanh, 1),
    (Floor, 1),
    (Ceil, 1),
];

const FUNCTIONS: &[Named] = &[
    ("isnan", [1, 1], |graph, x| graph.is_nan(x[0])),
    ("sum", [1, 1], |graph, x| graph.reduce(Reduction::By(Op::Sum), x[0])),
    ("min", [1, 1], |graph, x| graph.reduce(Reduction::By(Op::Min), x[0])),
    ("max", [1, 1], |graph, x| graph.reduce(Reduction::By(Op::Max), x[0])),
    ("mean", [1, 1], |graph, x| graph.reduce(Reduction::Mean, x[0])),
    ("argmin", [1, 1], |graph, x| graph.reduce(Reduction::PlaceOf(Op::Min), x[0])),
    ("argmax", [1, 1], |graph, x| graph.reduce(Reduction::PlaceOf(Op::Max), x[0])),
    ("any", [1, 1], |graph, x| graph.any(x[0])),
    ("all", [1, 1], |graph, x| graph.all(x[0])),
    ("dot", [2, 2], |graph, x| graph.matmul(x[0], x[1])),
    ("len", [1, 1], |graph, x| graph.len(x[0])),
    ("cumsum", [1, 1], |graph, x| graph.scan(Op::Sum, x[0])),
    ("cummin", [1, 1], |graph, x| graph.scan(Op::Min, x[0])),
    ("cummax", [1, 1], |graph, x| graph.scan(Op::Max, x[0])),
    ("sort", [1, 1], |graph, x| graph.sort(x[0])),
    ("argsort", [1, 1], |graph, x| graph.argsort(x[0])),
    ("unique", [1, 1], |graph, x| graph.unique(x[0])),
    ("searchsorted", [2, 2], |graph, x| graph.search(x[0], x[1], "lower")),
    ("searchsorted_right", [2, 2], |graph, x| graph.search(x[0], x[1], "upper")),
    ("arange", [1, 3], Graph::range),
    ("concatenate", [1, usize::MAX], Graph::concatenate),
    ("scatter", [3, 3], |graph, x| graph.scatter(x[0], x[1], x[2])),
];

/// Adds the text's values to a graph that has its inputs, and sets the graph's results.
pub(super) fn translate(graph: &mut Graph, text: &str, statements: &Statements) -> Result<()> {
    let Statements { tree, results, .. } = statements;
    // The list that `concatenate` takes holds arrays, and is no value itself.
    let parts_of = |arguments: &[usize]| match arguments {
        &[list] if let SyntaxKind::List(parts) = &tree[list].kind => Some((list, parts)),
        _ => None,
    };
    let lists_of_parts = Vec::from_iter(tree.iter().filter_map(|own| match &own.kind {
        SyntaxKind::Call(name, arguments) if name.of(text) == "concatenate" => {
            Some(parts_of(arguments)?.0)
        }
        _ => None,
    }));
    let mut values: Vec<Id> = Vec::with_capacity(tree.len());
    for (position, expression) in tree.iter().enumerate() {
        graph.origin = Origin::Text(expression.span);
        let all = |positions: &[usize]| Vec::from_iter(positions.iter().map(|&own| values[own]));
        let value = match &expression.kind {
            SyntaxKind::Number(digits) => {
                let number = Exact::of_digits(digits.of(text));
                graph.literal(number.map_err(|error| digits.error(text, error))?)
            }
            SyntaxKind::Name(name) => match statements.value_of(name, position) {
                Some(value) => Ok(values[value]),
                None if expression.is_constant(text) => constant(graph, name),
                None => input(graph, name),
            },
            SyntaxKind::Unary("+", operand) => Ok(values[*operand]),
            SyntaxKind::Unary("-", operand) => graph.operator(Negative, &[values[*operand]]),
            SyntaxKind::Unary(_, operand) => graph.operator(Not, &[values[*operand]]),
            SyntaxKind::Binary(mark, both) => binary(graph, mark, both.map(|own| values[own])),
            SyntaxKind::Call(name, arguments) => {
                let parts = parts_of(arguments).filter(|(list, _)| lists_of_parts.contains(list));
                call(graph, name.of(text), &all(parts.map_or(arguments, |(_, parts)| parts)))
            }
            SyntaxKind::Index([array, index]) => graph.index(values[*array], values[*index]),
            SyntaxKind::Slice(array, bounds) => {
                graph.slice(values[*array], bounds.map(|bound| bound.map(|own| values[own])))
            }
            SyntaxKind::List(_) if lists_of_parts.contains(&position) => Ok(Id::MAX),
            SyntaxKind::List(items) => list(graph, &all(items)),
        };
        values.push(value?);
    }
    for &result in results {
        graph.origin = Origin::Text(tree[result].span);
        if let Some((statistic, arguments)) = keyed_call(text, statements, result) {
            let [keys, _] = graph.by_key(
                statistic,
                values[arguments[0]],
                values[arguments[arguments.len() - 1]],
            )?;
            graph.results.push(keys);
        }
        let typed = graph.typed(values[result])?;
        graph.results.push(typed);
    }
    Ok(())
}

fn constant(graph: &mut Graph, name: &str) -> Result<Id> {
    match name {
        "inf" => graph.literal(Exact::Float(f64::INFINITY)),
        "nan" => graph.literal(Exact::Float(f64::NAN)),
        "pi" => graph.literal(Exact::Float(std::f64::consts::PI)),
        _ => {
            let number = graph.integer((name == "True").into())?;
            let boolean = graph.cast(number, DataType::Bool)?;
            graph.python_booleans.insert(boolean);
            Ok(boolean)
        }
    }
}

fn input(graph: &Graph, name: &str) -> Result<Id> {
    match graph.inputs.iter().find(|input| input.name == name) {
        Some(input) => Ok(input.node),
        None => graph.refuse(format_args!("there is no input or parameter {}", quoted(name))),
    }
}

fn binary(graph: &mut Graph, mark: &str, [a, b]: [Id; 2]) -> Result<Id> {
    match mark {
        "@" => graph.matmul(a, b),
        ">" => graph.operator(Less, &[b, a]),
        ">=" => graph.operator(LessEqual, &[b, a]),
        _ => {
            let function = OPERATORS.into_iter().find(|&function| symbol_of(function) == mark);
            graph.operator(function.expect("the parser has no other operators"), &[a, b])
        }
    }
}

/// `[1, 2, 3]`, which has the type that NumPy gives an array of its items.
fn list(graph: &mut Graph, items: &[Id]) -> Result<Id> {
    if items.iter().any(|&item| graph.rank(item) != Rank::Scalar) {
        return graph.refuse("a list holds single numbers; concatenate joins arrays");
    }
    let items = items.iter().map(|&item| graph.typed(item)).collect::<Result<Vec<_>>>()?;
    graph.concatenate(&items)
}

fn call(graph: &mut Graph, name: &str, arguments: &[Id]) -> Result<Id> {
    let takes = |[least, most]: [usize; 2]| match arguments.len() {
        given if (least..=most).contains(&given) => Ok(()),
        2 if matches!(name, "min" | "max") => {
            graph.refuse(format_args!("{name} takes one array; {name}imum takes two values"))
        }
        given if most == 1 => graph.refuse(format_args!("{name} takes 1 argument, not {given}")),
        given if least == most => {
            graph.refuse(format_args!("{name} takes {least} arguments, not {given}"))
        }
        given => graph.refuse(format_args!("{name} cannot take {given} arguments")),
    };
    if let Some(&to) = DataType::ALL.iter().find(|known| known.name() == name) {
        takes([1, 1]).and_then(|()| graph.cast(arguments[0], to))
    } else if let Some((function, count)) =
        ELEMENTWISE.into_iter().find(|own| symbol_of(own.0) == name)
    {
        takes([count; 2]).and_then(|()| graph.apply(function, arguments))
    } else if let Some((_, counts, add)) =
        FUNCTIONS.iter().chain(OF_GROUPS).find(|own| own.0 == name)
    {
        takes(*counts).and_then(|()| add(graph, arguments))
    } else {
        let known = ELEMENTWISE
            .iter()
            .map(|own| symbol_of(own.0))
            .chain(FUNCTIONS.iter().chain(OF_GROUPS).map(|own| own.0));
        graph.refuse(format_args!(
            "there is no function {}; there are {}, and casts such as f32",
            quoted(name),
            listed(known)
        ))
    }
}
