//! Formulas as text.

mod checked;
mod groups;
mod reading;
mod translate;

use std::collections::HashSet;
use std::str::FromStr;
use std::sync::Arc;

pub use checked::CheckedFormula;
use translate::translate;

use super::fuse::fuse;
use super::graph::{Graph, InputKind, Origin, Rank};
use crate::actor_cache::ActorCache;
use crate::array::Outline;
use crate::element::{DataType, Exact};
use crate::error::{Error, Result};
use crate::message::{ensure, invalid, listed, quoted};
use crate::names::{MOST_TENSORS, check_name};
use crate::parameter::{Parameter, Parameters};
use crate::syntax::{Span, Statements, SyntaxKind, parse_formula};

/// The most bytes of a formula's text.
const LONGEST_TEXT: usize = 8192;

/// A formula in NumPy's notation, such as `sum((price * amount)[price > limit])`. Each of its names
/// stands for an array or a parameter of a call. `docs/formulas.md` describes the notation.
///
/// ```
/// use cl_actors_arrays::{ActorCache, Array, CallContext, Parameters, Tensor, TextFormula};
///
/// # #[tokio::main] async fn main() -> Result<(), Box<dyn std::error::Error>> {
/// let actors = ActorCache::new(&cl_actors::ComputeSystem::start()?.best_device()?);
/// let formula: TextFormula = "cumsum(x[x > limit])".parse()?;
/// let x = Array::from(Tensor::from(vec![3, 1, 4]));
/// let checked = formula.check(&actors, &[("x", x.outline())], &Parameters::default().with("limit", 2))?;
/// let mut results = checked.call(CallContext::unlimited(&actors), vec![x]).await?;
/// assert_eq!(results.remove(0).into_tensor().await?, Tensor::from(vec![3i64, 7]));
/// # Ok(()) }
/// ```
#[derive(Clone, Debug)]
pub struct TextFormula {
    text: Arc<str>,
    statements: Statements,
    /// Each name that a call gives, and where it first stands.
    names: Vec<(String, Span)>,
    output_names: Vec<String>,
}

impl FromStr for TextFormula {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        if text.len() > LONGEST_TEXT {
            let len = text.len();
            return Err(Error::TooLarge(format!(
                "a formula may have {LONGEST_TEXT} bytes, not {len}"
            )));
        }
        let statements = parse_formula(text)?;
        let Statements { tree, named, results } = &statements;
        let (mut names, mut seen) = (Vec::new(), HashSet::<&str>::new());
        let mut named = named.iter().peekable();
        for (position, expression) in tree.iter().enumerate() {
            if let SyntaxKind::Name(name) = &expression.kind
                && !expression.is_constant(text)
                && seen.insert(name)
            {
                names.push((name.clone(), expression.span));
            }
            seen.extend(
                named.next_if(|(_, value)| *value == position).map(|(name, _)| name.as_str()),
            );
        }
        let mut output_names: Vec<String> = Vec::new();
        for (number, &result) in (1..).zip(results) {
            if groups::keyed_call(text, &statements, result).is_some() {
                let suffix = if results.len() == 1 { String::new() } else { format!("_{number}") };
                output_names.push(format!("keys{suffix}"));
            }
            output_names.push(match &tree[result].kind {
                _ if results.len() == 1 => "result".to_owned(),
                SyntaxKind::Name(name) if is_output_name(name) && !output_names.contains(name) => {
                    name.clone()
                }
                _ => format!("result_{number}"),
            });
        }
        ensure!(output_names.len() <= MOST_TENSORS, "a formula may have {MOST_TENSORS} results");
        Ok(Self { text: text.into(), statements, names, output_names })
    }
}

fn is_output_name(name: &str) -> bool {
    check_name(name).is_ok() && !name.starts_with("result_") && !name.starts_with("keys_")
}

impl TextFormula {
    /// The names that a call gives as arrays or as parameters, in the order of their first use.
    pub fn names(&self) -> impl Iterator<Item = &str> {
        self.names.iter().map(|(name, _)| name.as_str())
    }

    /// The names of the results. A single one is `result`. Each of several has the name that the
    /// formula gives it, or else is `result_1`, `result_2` and so on by its position.
    pub fn output_names(&self) -> &[String] {
        &self.output_names
    }

    /// Checks the formula for a call with these arrays and parameters, and fuses it. That builds
    /// nothing, and the cache remembers it for calls of the same types.
    ///
    /// An array without dimensions is a scalar of its type. A parameter is a Python number, which takes
    /// the type of what it meets.
    pub fn check(
        &self,
        actors: &ActorCache,
        arrays: &[(&str, Outline)],
        parameters: &Parameters,
    ) -> Result<CheckedFormula> {
        let given = Vec::from_iter(
            arrays.iter().map(|(name, _)| *name).chain(parameters.0.keys().map(String::as_str)),
        );
        for (position, name) in given.iter().enumerate() {
            ensure!(
                self.names().any(|known| known == *name),
                "the formula does not use {}; it uses: {}",
                quoted(name),
                listed(self.names())
            );
            ensure!(!given[..position].contains(name), "{} is given twice", quoted(name));
        }
        let (mut inputs, mut numbers) = (self.kinds_of(arrays)?, Vec::new());
        for (name, parameter) in &parameters.0 {
            let (kind, number) =
                number_of(parameter).map_err(|error| error.within(quoted(name)))?;
            inputs.push((name, kind));
            numbers.push(number);
        }
        let outlines = arrays.iter().map(|(_, outline)| outline.clone()).collect();
        let key = format!("{inputs:?}{}", self.text);
        CheckedFormula::new(actors, key, || self.graph(&inputs), outlines, numbers)
    }

    /// How an array of this shape enters the formula. One row or column is a vector, unless the
    /// text uses it as a matrix.
    fn kind_of(&self, name: &str, outline: &Outline) -> Result<InputKind> {
        let (data_type, shape) = (outline.data_type, &outline.shape[..]);
        let is_line = shape.iter().filter(|&&size| size != 1).count() <= 1;
        Ok(match shape {
            [] => InputKind::Typed(Rank::Scalar, data_type),
            [_, _] if !is_line || self.may_be_matrix(name) => {
                InputKind::Typed(Rank::Matrix, data_type)
            }
            _ if !is_line => {
                return Err(invalid!(
                    "{} has the shape {shape:?}, but a formula takes vectors and matrices",
                    quoted(name)
                ));
            }
            _ if !outline.is_upper_bound && shape.iter().all(|&size| size == 1) => {
                InputKind::OneElement(data_type)
            }
            _ => InputKind::Typed(Rank::Vector, data_type),
        })
    }

    /// The type of each result, and whether it is a scalar, for arrays of these types and shapes and for
    /// parameters that are floats or not. That needs no device.
    pub(crate) fn results_for(
        &self,
        arrays: &[(&str, Outline)],
        numbers: &[(&str, bool)],
    ) -> Result<Vec<(DataType, bool)>> {
        let mut inputs = self.kinds_of(arrays)?;
        inputs
            .extend(numbers.iter().map(|&(name, is_float)| (name, InputKind::Number { is_float })));
        let graph = Arc::new(self.graph(&inputs)?);
        fuse(graph.clone(), true)?;
        Ok(graph
            .results
            .iter()
            .map(|&id| (graph[id].data_type, graph[id].length.is_none()))
            .collect())
    }

    fn kinds_of<'a>(&self, arrays: &[(&'a str, Outline)]) -> Result<Vec<(&'a str, InputKind)>> {
        arrays.iter().map(|(name, outline)| Ok((*name, self.kind_of(name, outline)?))).collect()
    }

    fn graph(&self, inputs: &[(&str, InputKind)]) -> Result<Graph> {
        let mut graph = Graph::new(self.text.clone(), Origin::Text(Span { start: 0, end: 0 }));
        for &(name, kind) in inputs {
            if let Some((_, span)) = self.names.iter().find(|(known, _)| known == name) {
                graph.origin = Origin::Text(*span);
            }
            graph.input(name, kind)?;
        }
        translate(&mut graph, &self.text, &self.statements).map(|()| graph)
    }
}

fn number_of(parameter: &Parameter) -> Result<(InputKind, Exact)> {
    let number = match (parameter.to_flag(), parameter) {
        (Some(flag), _) => {
            return Ok((
                InputKind::Typed(Rank::Scalar, DataType::Bool),
                Exact::Integer(flag.into()),
            ));
        }
        (None, Parameter::Text(text)) => Exact::of_digits(text)?,
        (None, Parameter::Number(number)) => *number,
        (None, Parameter::Bool(_)) => unreachable!("a boolean is a flag"),
    };
    Ok((InputKind::Number { is_float: matches!(number, Exact::Float(_)) }, number))
}
