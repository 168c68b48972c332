//! Words for a formula's steps, and for what failed in one.

use cl_actors_kernels::Op;
use cl_actors_kernels::fused::{Fault, Function, TermKind};

use super::fuse::{Fused, PassStep, Work};
use super::graph::{Graph, Id, Kind, Reduction};
use crate::element::Exact;

/// About how many values of an expression a line shows.
const MOST_SHOWN: usize = 40;

/// A line for each step: the name of its actors, and what they make.
pub(super) fn explain(fused: &Fused) -> Vec<String> {
    let lines = fused.steps.iter().map(|step| {
        let made =
            step.makes.iter().map(|&id| Writer { graph: &fused.graph, left: MOST_SHOWN }.write(id));
        format!("{}: {}", name_of(&fused.graph, &step.work), Vec::from_iter(made).join(", "))
    });
    lines.collect()
}

/// The name of a step's actors in traces and errors. It holds nothing that the caller wrote.
pub(super) fn name_of(graph: &Graph, work: &Work) -> String {
    match work {
        Work::Pass(step) => step.pass.name(),
        Work::Job(job, _) | Work::Fed(_, job, _)
            if let Kind::Job { operation, .. } = graph[*job].kind =>
        {
            operation.to_owned()
        }
        Work::Job(..) | Work::Fed(..) => unreachable!("a job's step has a job"),
    }
}

/// The error for a pass's fault, which points at the value that failed.
pub(super) fn error_of(graph: &Graph, step: &PassStep, fault: Fault) -> cl_actors::Error {
    use cl_actors::Error::{Invalid, Overflow};
    let (term, node) = (&step.pass.terms[fault.term], &graph[step.origins[fault.term]]);
    let to = term.data_type;
    let (kind, problem): (fn(String) -> cl_actors::Error, String) = match term.kind {
        TermKind::Apply { function, .. } => match function {
            Function::Divisor => (Invalid, "division by zero".into()),
            Function::Exponent => (Invalid, "an integer is raised to a negative power".into()),
            Function::Index => (Invalid, "the index is out of range".into()),
            Function::Cast => (Overflow, format!("the value does not fit {to}")),
            Function::OfSomething => (
                Invalid,
                match node.kind {
                    Kind::Reduce(Reduction::By(Op::Min) | Reduction::PlaceOf(Op::Min), _) => {
                        "an empty array has no minimum".into()
                    }
                    _ => "an empty array has no maximum".into(),
                },
            ),
            _ => (Overflow, format!("the result does not fit {to}")),
        },
        TermKind::Scan { .. } => (Overflow, format!("the running sum does not fit {to}")),
        _ => (Overflow, format!("the sum does not fit {to}")),
    };
    let place = fault.place.map_or(String::new(), |place| format!(" at index {place}"));
    kind(graph.describe_at(node.origin, problem + &place))
}

/// The operator or function of a formula's text.
pub(super) fn symbol_of(function: Function) -> &'static str {
    use Function::*;
    match function {
        Add => "+",
        Subtract | Negative => "-",
        Multiply | FiniteProduct => "*",
        Divide => "/",
        FloorDivide => "//",
        Remainder => "%",
        Power => "**",
        Less => "<",
        LessEqual => "<=",
        Equal => "==",
        NotEqual => "!=",
        And => "&",
        Or => "|",
        Xor => "^",
        Not => "~",
        Abs => "abs",
        Minimum => "minimum",
        Maximum => "maximum",
        Sqrt => "sqrt",
        Exp => "exp",
        Log => "log",
        Sin => "sin",
        Cos => "cos",
        Tanh => "tanh",
        Floor => "floor",
        Ceil => "ceil",
        Where => "where",
        Cast | Divisor | Exponent | Index | OfSomething => "",
    }
}

/// Writes a value as a formula's text.
struct Writer<'a> {
    graph: &'a Graph,
    left: usize,
}

impl Writer<'_> {
    fn write(&mut self, id: Id) -> String {
        let Some(left) = self.left.checked_sub(1) else { return "...".to_owned() };
        let (graph, node) = (self.graph, &self.graph[id]);
        self.left = left;
        let name = match &node.kind {
            Kind::Input(input) => return graph.inputs[*input].name.clone(),
            Kind::Literal(literal) => return Exact::from(*literal).to_string(),
            Kind::Apply(Function::Cast, of) if graph[of[0]].is_weak => return self.write(of[0]),
            Kind::Apply(Function::Cast, _) => node.data_type.name().to_owned(),
            Kind::Apply(function, operands) => match (symbol_of(*function), &operands[..]) {
                (name, _) if name.starts_with(char::is_alphabetic) => name.to_owned(),
                (mark, &[a, b]) => {
                    return format!("{} {mark} {}", self.operand(a), self.operand(b));
                }
                (mark, _) => return format!("{mark}{}", self.operand(operands[0])),
            },
            Kind::Slice(of, bounds) => {
                let (of, shown) = (self.operand(*of), if bounds[2].is_some() { 3 } else { 2 });
                let bounds = bounds.map(|bound| bound.map_or(String::new(), |id| self.write(id)));
                return format!("{of}[{}]", bounds[..shown].join(":"));
            }
            Kind::Gather { of, indices: index } | Kind::Filter { of, mask: index } => {
                return format!("{}[{}]", self.operand(*of), self.write(*index));
            }
            Kind::Result { job, name: "indices" } => return format!("arg{}", self.write(*job)),
            Kind::Result { job, name: "upper" } => {
                return self.write(*job).replacen('(', "_right(", 1);
            }
            Kind::Result { job, .. } => return self.write(*job),
            Kind::Job { operation: "search", .. } => "searchsorted".to_owned(),
            Kind::Job { operation, .. } => (*operation).to_owned(),
            Kind::Len(_) => "len".to_owned(),
            Kind::Range(_) => "arange".to_owned(),
            Kind::Concatenate(_) => "concatenate".to_owned(),
            Kind::LastPlaces { .. } => "scatter_places".to_owned(),
            Kind::Scan(op, _) => format!("cum{op:?}").to_lowercase(),
            Kind::Reduce(Reduction::By(op), _) => format!("{op:?}").to_lowercase(),
            Kind::Reduce(Reduction::PlaceOf(op), _) => format!("arg{op:?}").to_lowercase(),
            Kind::Reduce(Reduction::Mean, _) => "mean".to_owned(),
        };
        let operands = Vec::from_iter(node.kind.operands().into_iter().map(|own| self.write(own)));
        format!("{name}({})", operands.join(", "))
    }

    /// The same, in parentheses if it is made by an operator.
    fn operand(&mut self, id: Id) -> String {
        let is_operator = matches!(self.graph[id].kind, Kind::Apply(function, _)
            if symbol_of(function).starts_with(|c: char| c.is_ascii_punctuation()));
        if is_operator { format!("({})", self.write(id)) } else { self.write(id) }
    }
}
