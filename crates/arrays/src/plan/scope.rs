//! The sizes, parameters and arrays of one call of a plan.

use std::collections::BTreeMap;

use super::arithmetic::{Arithmetic, Leaf};
use super::bounds::upper_bound;
use super::definition::{Fields, PlanInput};
use crate::array::{Array, Outline};
use crate::element::{Exact, Scalar, with_type};
use crate::error::Result;
use crate::message::{ensure, invalid, listed};
use crate::parameter::{Parameter, Parameters};

#[derive(Default)]
pub(super) struct Scope<'a> {
    numbers: BTreeMap<&'a str, Exact>,
    /// The arrays so far. In a forecast there are only their outlines.
    pub outlines: BTreeMap<&'a str, Outline>,
    pub arrays: BTreeMap<&'a str, Array>,
}

impl<'a> Scope<'a> {
    /// Learns the sizes from the inputs, and checks all that the definition asks of a request.
    pub fn new(
        definition: &'a Fields,
        inputs: &[Outline],
        parameters: &Parameters,
    ) -> Result<Self> {
        let mut scope = Self::of_parameters(definition, parameters)?;
        let pairs = || definition.inputs.iter().zip(inputs);
        for (PlanInput { name, shape, .. }, array) in pairs() {
            ensure!(
                array.shape.len() == shape.len(),
                "{name} must have the shape [{}], but has {:?}",
                listed(shape),
                array.shape
            );
            scope.learn(shape, array.shape.iter().copied());
        }
        for (PlanInput { name, shape, .. }, array) in pairs() {
            let wanted = scope.sizes(shape)?;
            ensure!(
                array.shape == wanted,
                "{name} must have the shape [{}], which here is {wanted:?}, but has {:?}",
                listed(shape),
                array.shape
            );
        }
        scope.check_requirements(definition).map(|()| scope)
    }

    pub fn insert(&mut self, name: &'a str, array: Array) {
        self.outlines.insert(name, array.outline());
        self.arrays.insert(name, array);
    }

    /// The inputs' shapes when every size is `size`, except those that a default data file fixes.
    pub fn sample_shapes(
        definition: &'a Fields,
        defaults: &[Option<Outline>],
        parameters: &Parameters,
        size: usize,
    ) -> Result<Vec<Vec<usize>>> {
        let mut scope = Self::of_parameters(definition, parameters)?;
        for (input, default) in definition.inputs.iter().zip(defaults) {
            scope.learn(&input.shape, default.iter().flat_map(|array| array.shape.clone()));
        }
        definition
            .inputs
            .iter()
            .for_each(|input| scope.learn(&input.shape, std::iter::repeat(size)));
        scope.check_requirements(definition)?;
        definition.inputs.iter().map(|input| scope.sizes(&input.shape)).collect()
    }

    fn of_parameters(definition: &'a Fields, given: &Parameters) -> Result<Self> {
        let mut scope = Self::default();
        for parameter in &definition.parameters {
            let name = &parameter.name;
            let value = with_type!(parameter.data_type, T => match (given.number::<T>(name)?, &parameter.default) {
                (Some(value), _) => value.exact(),
                (None, Some(default)) => scope.argument(default)?.to::<T>()?.exact(),
                (None, None) => return Err(invalid!("the parameter {name} is missing")),
            });
            scope.numbers.insert(name, value);
        }
        Ok(scope)
    }

    /// Gives each new name in a declared shape the size that stands at its place.
    fn learn(&mut self, shape: &'a [Arithmetic], sizes: impl Iterator<Item = usize>) {
        for (name, size) in
            shape.iter().zip(sizes).filter_map(|(own, size)| Some((own.as_name()?, size)))
        {
            self.numbers.entry(name).or_insert(Exact::Integer(size as i128));
        }
    }

    fn check_requirements(&self, definition: &Fields) -> Result<()> {
        for requirement in &definition.require {
            ensure!(
                self.number(requirement)? != Exact::Integer(0),
                "{requirement} must hold, but {}",
                self.values()
            );
        }
        Ok(())
    }

    fn values(&self) -> String {
        listed(self.numbers.iter().map(|(name, value)| format!("{name} = {value}")))
    }

    /// The size or the parameter of this name.
    pub fn number_named(&self, name: &str) -> Option<Exact> {
        self.numbers.get(name).copied()
    }

    fn value_of(&self, leaf: &Leaf) -> Option<Exact> {
        match leaf {
            Leaf::Name(name) => self.number_named(name),
            Leaf::Len(name) => {
                self.outlines.get(name.as_str()).map(|array| Exact::Integer(array.count() as i128))
            }
        }
    }

    fn number(&self, expression: &Arithmetic) -> Result<Exact> {
        expression.evaluate(&|leaf| self.value_of(leaf))
    }

    pub fn argument(&self, expression: &Arithmetic) -> Result<Parameter> {
        expression.argument(&|leaf| self.value_of(leaf))
    }

    /// Whether the expression uses a length that is yet to be found. That happens only in a forecast.
    pub fn is_uncertain(&self, expression: &Arithmetic) -> bool {
        expression.leaves().into_iter().any(|leaf| self.is_upper_bound(leaf))
    }

    fn is_upper_bound(&self, leaf: &Leaf) -> bool {
        let Leaf::Len(name) = leaf else { return false };
        self.outlines.get(name.as_str()).is_some_and(|array| array.is_upper_bound)
    }

    /// The expression's value as a size. For one that [is uncertain](Self::is_uncertain), this is the
    /// most that it can be.
    pub fn size(&self, expression: &Arithmetic) -> Result<usize> {
        let interval_of = |leaf: &Leaf| {
            let value = self.value_of(leaf)?;
            Some([if self.is_upper_bound(leaf) { Exact::Integer(0) } else { value }, value])
        };
        let number = match self.is_uncertain(expression) {
            true => upper_bound(expression, &interval_of)?.float().ceil().into(),
            false => self.argument(expression)?,
        };
        let size = number.to::<u64>().ok().and_then(|size| size.try_into().ok());
        size.ok_or_else(|| {
            invalid!("{expression} is {number}, which is no size, since {}", self.values())
        })
    }

    pub fn sizes(&self, expressions: &[Arithmetic]) -> Result<Vec<usize>> {
        expressions.iter().map(|expression| self.size(expression)).collect()
    }
}
