//! A checked formula: typed values, each made of earlier ones.

use std::collections::{HashMap, HashSet};
use std::fmt::Display;
use std::panic::Location;
use std::sync::Arc;

use cl_actors_kernels::Op;
use cl_actors_kernels::fused::Function;

use crate::element::{DataType, Exact};
use crate::error::{Error, Result};
use crate::syntax::Span;

/// The most values of a formula, with its numbers and the casts that its types call for.
const MOST_NODES: usize = 1024;

/// The longest chain of values. It bounds the stack of whatever follows a value to its operands.
const DEEPEST: usize = 256;

/// The position of a value in its graph.
pub(crate) type Id = usize;

/// Where a value was written.
#[derive(Clone, Copy, Debug)]
pub(crate) enum Origin {
    Text(Span),
    Code(&'static Location<'static>),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) enum Rank {
    Scalar,
    Vector,
    Matrix,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) enum Reduction {
    By(Op),
    PlaceOf(Op),
    Mean,
}

/// An [`Exact`] that equals another only if its bits do.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) enum Literal {
    Integer(i128),
    Float(u64),
}

impl From<Exact> for Literal {
    fn from(number: Exact) -> Self {
        match number {
            Exact::Integer(integer) => Self::Integer(integer),
            Exact::Float(float) => Self::Float(float.to_bits()),
        }
    }
}

impl From<Literal> for Exact {
    fn from(literal: Literal) -> Self {
        match literal {
            Literal::Integer(integer) => Self::Integer(integer),
            Literal::Float(bits) => Self::Float(f64::from_bits(bits)),
        }
    }
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(crate) enum Kind {
    Input(usize),
    Literal(Literal),
    Len(Id),
    /// A function of each element. Its operands have the types that it needs.
    Apply(Function, Vec<Id>),
    /// The integers from 0 up to a scalar.
    Range(Id),
    /// An array, and its start, stop and step.
    Slice(Id, [Option<Id>; 3]),
    /// Arrays and scalars, one after another.
    Concatenate(Vec<Id>),
    Gather {
        of: Id,
        indices: Id,
    },
    Filter {
        of: Id,
        mask: Id,
    },
    /// For each element of `base`, 1 more than the last place at which `indices` names it, or 0.
    LastPlaces {
        base: Id,
        indices: Id,
        values: Id,
    },
    Scan(Op, Id),
    Reduce(Reduction, Id),
    /// A call of an [`Operation`](crate::Operation), with the flags that are set. It is no value itself.
    /// After its inputs come the scalars for the flags of the form `name=`.
    Job {
        operation: &'static str,
        flags: &'static [&'static str],
        operands: Vec<Id>,
    },
    /// The result of a job that has this name.
    Result {
        job: Id,
        name: &'static str,
    },
}

impl Kind {
    pub fn operands(&self) -> Vec<Id> {
        match self {
            Self::Input(_) | Self::Literal(_) => Vec::new(),
            Self::Len(of) | Self::Range(of) | Self::Scan(_, of) | Self::Reduce(_, of) => vec![*of],
            Self::Result { job, .. } => vec![*job],
            Self::Apply(_, all) | Self::Concatenate(all) | Self::Job { operands: all, .. } => {
                all.clone()
            }
            Self::Slice(of, bounds) => {
                [of].into_iter().chain(bounds.iter().flatten()).copied().collect()
            }
            Self::Gather { of, indices: other } | Self::Filter { of, mask: other } => {
                vec![*of, *other]
            }
            Self::LastPlaces { base, indices, values } => vec![*base, *indices, *values],
        }
    }
}

/// What a new value's length is.
#[derive(Clone, Copy)]
pub(crate) enum Length {
    /// It is a scalar.
    None,
    /// It is as long as this value, or a scalar if that is one.
    Like(Id),
    /// Its kind decides.
    Own,
}

#[derive(Clone, Debug)]
pub(crate) struct Node {
    pub kind: Kind,
    pub data_type: DataType,
    /// The value that defines an array's length. Arrays that share it are sure to be equally long.
    pub length: Option<Id>,
    /// Whether it is a Python number, which takes the type of what it meets.
    pub is_weak: bool,
    pub origin: Origin,
    depth: usize,
}

/// What a formula is checked for, of one of its inputs.
#[derive(Clone, Copy, Debug)]
pub(crate) enum InputKind {
    /// A Python integer or float.
    Number {
        is_float: bool,
    },
    Typed(Rank, DataType),
    /// A vector of one element, which goes with a vector of any length.
    OneElement(DataType),
}

#[derive(Clone, Debug)]
pub(crate) struct Input {
    pub name: String,
    pub kind: InputKind,
    pub node: Id,
}

/// Values that are made alike are one node, so each is computed once.
#[derive(Debug)]
pub(crate) struct Graph {
    pub nodes: Vec<Node>,
    pub inputs: Vec<Input>,
    pub results: Vec<Id>,
    /// Where the values that are added next were written.
    pub origin: Origin,
    /// The booleans that are Python's, and so count as 0 and 1 among Python's numbers.
    pub python_booleans: HashSet<Id>,
    text: Arc<str>,
    known: HashMap<(Kind, DataType, bool), Id>,
}

impl std::ops::Index<Id> for Graph {
    type Output = Node;

    fn index(&self, id: Id) -> &Node {
        &self.nodes[id]
    }
}

impl Graph {
    /// `text` is what origins in a text refer to.
    pub fn new(text: Arc<str>, origin: Origin) -> Self {
        let (nodes, inputs, results, python_booleans, known) = Default::default();
        Self { nodes, inputs, results, origin, python_booleans, text, known }
    }

    pub fn add(&mut self, kind: Kind, data_type: DataType, length: Length) -> Result<Id> {
        self.insert(kind, data_type, length, false)
    }

    /// Adds a Python integer or float.
    pub fn add_weak(&mut self, kind: Kind, is_float: bool) -> Result<Id> {
        self.insert(kind, if is_float { DataType::F64 } else { DataType::I64 }, Length::None, true)
    }

    fn insert(
        &mut self,
        kind: Kind,
        data_type: DataType,
        length: Length,
        is_weak: bool,
    ) -> Result<Id> {
        let key = (kind.clone(), data_type, is_weak);
        if let Some(&id) = self.known.get(&key) {
            return Ok(id);
        }
        let id = self.nodes.len();
        let depth = 1 + kind.operands().iter().map(|&own| self[own].depth).max().unwrap_or(0);
        if id >= MOST_NODES || depth > DEEPEST {
            return Err(Error::TooLarge(self.describe_at(
                self.origin,
                format_args!(
                    "a formula may have {MOST_NODES} values, in chains of up to {DEEPEST}"
                ),
            )));
        }
        let length = match length {
            Length::None => None,
            Length::Like(other) => self[other].length,
            Length::Own => Some(id),
        };
        self.nodes.push(Node { kind, data_type, length, is_weak, origin: self.origin, depth });
        self.known.insert(key, id);
        Ok(id)
    }

    /// The problem, with where it was written.
    pub fn describe_at(&self, origin: Origin, problem: impl Display) -> String {
        match origin {
            Origin::Text(span) => span.describe(&self.text, problem),
            Origin::Code(location) => format!("{problem}, at {location}"),
        }
    }

    /// Refuses the value that is being added.
    pub fn refuse<T>(&self, problem: impl Display) -> Result<T> {
        Err(Error::Invalid(self.describe_at(self.origin, problem)))
    }

    /// An error of a call that points at a value.
    pub fn invalid_at(&self, id: Id, problem: impl Display) -> Error {
        Error::Invalid(self.describe_at(self[id].origin, problem))
    }

    /// Another part's error, which now points at a value.
    pub fn point_at(&self, id: Id, error: &Error) -> Error {
        Error::from_kind(error.kind(), self.describe_at(self[id].origin, error))
    }

    pub fn rank(&self, id: Id) -> Rank {
        match (&self[id].kind, self[id].length) {
            (&Kind::Input(input), _) if let InputKind::Typed(rank, _) = self.inputs[input].kind => {
                rank
            }
            (_, Some(_)) => Rank::Vector,
            (_, None) => Rank::Scalar,
        }
    }

    /// The value that defines an array's length.
    pub fn length(&self, array: Id) -> Id {
        self[array].length.expect("the checker lets only arrays get here")
    }

    /// The pairs of lengths that a value needs to be equal, where that is not sure already.
    pub fn lengths_to_match(&self, id: Id) -> Vec<[Id; 2]> {
        let operands = match self[id].kind {
            Kind::Apply(..) | Kind::Filter { .. } => self[id].kind.operands(),
            Kind::LastPlaces { indices, values, .. } => vec![indices, values],
            Kind::Job { operation: "reduce_by_key" | "scan_by_key", ref operands, .. } => {
                operands.clone()
            }
            _ => Vec::new(),
        };
        let lengths = Vec::from_iter(operands.iter().filter_map(|&own| self[own].length));
        lengths
            .windows(2)
            .filter(|pair| pair[0] != pair[1])
            .map(|pair| [pair[0], pair[1]])
            .collect()
    }
}
