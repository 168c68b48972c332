//! Inputs, numbers, and functions of each element.

use cl_actors_kernels::Class;
use cl_actors_kernels::fused::Function::{self, *};

use super::promotion::float_for;
use crate::element::{DataType, Exact};
use crate::error::Result;
use crate::formula::graph::{Graph, Id, Input, InputKind, Kind, Length, Rank};
use crate::formula::numbers;

impl Graph {
    pub fn input(&mut self, name: &str, kind: InputKind) -> Result<Id> {
        let input = Kind::Input(self.inputs.len());
        let node = match kind {
            InputKind::Number { is_float } => self.add_weak(input, is_float)?,
            InputKind::Typed(Rank::Vector, data_type) | InputKind::OneElement(data_type) => {
                self.add(input, data_type, Length::Own)?
            }
            InputKind::Typed(_, data_type) => self.add(input, data_type, Length::None)?,
        };
        self.inputs.push(Input { name: name.to_owned(), kind, node });
        Ok(node)
    }

    /// A Python number.
    pub fn literal(&mut self, number: Exact) -> Result<Id> {
        self.add_weak(Kind::Literal(number.into()), matches!(number, Exact::Float(_)))
    }

    pub fn integer(&mut self, integer: i128) -> Result<Id> {
        self.literal(Exact::Integer(integer))
    }

    pub fn cast(&mut self, value: Id, to: DataType) -> Result<Id> {
        self.must_have_elements(&[value])?;
        if self[value].data_type == to && !self[value].is_weak {
            return Ok(value);
        }
        self.add(Kind::Apply(Cast, vec![value]), to, Length::Like(value))
    }

    /// The value with a type of its own, which for a Python number is `i64` or `f64`.
    pub fn typed(&mut self, value: Id) -> Result<Id> {
        self.cast(value, self[value].data_type)
    }

    /// A Python operator. It makes a Python number of Python numbers.
    pub fn operator(&mut self, function: Function, operands: &[Id]) -> Result<Id> {
        if operands.iter().any(|id| !self[*id].is_weak && !self.python_booleans.contains(id)) {
            return self.apply(function, operands);
        }
        let is_of_integers = self.common_type(operands) == DataType::I64;
        if !(numbers::has_function(function) || numbers::is_bitwise(function) && is_of_integers) {
            let boolean = self.apply(function, operands)?;
            self.python_booleans.insert(boolean);
            return Ok(boolean);
        }
        let mut as_number = |&id: &Id| match self[id].is_weak {
            true => Ok(id),
            false => self.add_weak(Kind::Apply(Cast, vec![id]), false),
        };
        let operands = &operands.iter().map(&mut as_number).collect::<Result<Vec<_>>>()?;
        let literals =
            Option::<Vec<Exact>>::from_iter(operands.iter().map(|&id| self.literal_of(id)));
        if let Some(mut literals) = literals {
            if function == Power && literals[1].float() < 0.0 {
                literals[1] = Exact::Float(literals[1].float());
            }
            return match numbers::apply(function, &literals) {
                Ok(number) => self.literal(number),
                Err(problem) => self.refuse(problem),
            };
        }
        let is_float = function == Divide || self.common_type(operands).is_float();
        self.add_weak(Kind::Apply(function, operands.to_vec()), is_float)
    }

    /// A NumPy function of each element.
    pub fn apply(&mut self, function: Function, operands: &[Id]) -> Result<Id> {
        self.must_have_elements(operands)?;
        let common = self.common_type(operands);
        let (is_bool, is_float) = (common == DataType::Bool, common.is_float());
        match function {
            Less | LessEqual | Equal | NotEqual => self.compare(function, operands[0], operands[1]),
            Where => {
                let (condition, data_type) = (operands[0], self.common_type(&operands[1..]));
                let mut all = vec![self.cast(condition, DataType::Bool)?];
                all.extend(self.cast_all(&operands[1..], data_type)?);
                self.add_function(Where, all, data_type)
            }
            Add | Maximum if is_bool => self.apply(Or, operands),
            Multiply | FiniteProduct | Minimum if is_bool => self.apply(And, operands),
            Subtract | Negative if is_bool => self.refuse("booleans have no minus; use ^ or ~"),
            And | Or | Xor | Not if is_float => self.refuse(format_args!(
                "&, |, ^ and ~ take booleans or integers, not {common}; put comparisons in parentheses"
            )),
            Abs if matches!(common.class(), Class::Boolean | Class::Unsigned) => Ok(operands[0]),
            Floor | Ceil if !is_float => self.typed(operands[0]),
            Divide if !is_float => self.in_type(Divide, operands, DataType::F64),
            Sqrt | Exp | Log | Sin | Cos | Tanh => self.in_type(function, operands, float_for(common)),
            Power if !is_bool && self.literal_of(operands[1]) == Some(Exact::Integer(2)) => {
                self.in_type(Multiply, &[operands[0]; 2], common)
            }
            Power if is_float && self.literal_of(operands[1]) == Some(Exact::Float(0.5)) => {
                self.in_type(Sqrt, &operands[..1], common)
            }
            FloorDivide | Remainder | Power if is_bool => self.in_type(function, operands, DataType::I8),
            _ => self.in_type(function, operands, common),
        }
    }

    pub fn is_nan(&mut self, value: Id) -> Result<Id> {
        self.apply(NotEqual, &[value, value])
    }

    pub(super) fn literal_of(&self, id: Id) -> Option<Exact> {
        if let Kind::Literal(literal) = self[id].kind { Some(literal.into()) } else { None }
    }

    pub(super) fn cast_all(&mut self, values: &[Id], to: DataType) -> Result<Vec<Id>> {
        values.iter().map(|&value| self.cast(value, to)).collect()
    }

    fn in_type(&mut self, function: Function, operands: &[Id], data_type: DataType) -> Result<Id> {
        let operands = self.cast_all(operands, data_type)?;
        self.add_function(function, operands, data_type)
    }

    fn add_function(
        &mut self,
        function: Function,
        mut operands: Vec<Id>,
        to: DataType,
    ) -> Result<Id> {
        if operands.iter().any(|&id| self[id].length.is_some() && !self.has_one_element(id)) {
            for operand in &mut operands {
                *operand = self.stretched(*operand)?;
            }
        }
        let array = operands.iter().find(|&&id| self[id].length.is_some());
        let length = array.map_or(Length::None, |&id| Length::Like(id));
        self.add(Kind::Apply(function, operands), to, length)
    }

    /// An array that is sure to have one element as that element, and any other value as it is.
    pub(super) fn stretched(&mut self, value: Id) -> Result<Id> {
        if !self.has_one_element(value) {
            return Ok(value);
        }
        let first = self.integer(0)?;
        self.index(value, first)
    }

    fn has_one_element(&self, id: Id) -> bool {
        self[id].length.is_some_and(|length| match self[length].kind {
            Kind::Concatenate(ref parts) => parts.len() == 1 && self.rank(parts[0]) == Rank::Scalar,
            Kind::Input(input) => matches!(self.inputs[input].kind, InputKind::OneElement(_)),
            _ => false,
        })
    }

    /// Integers compare exactly, as in NumPy, even where neither's type holds the other.
    fn compare(&mut self, function: Function, a: Id, b: Id) -> Result<Id> {
        let types = [a, b].map(|id| self[id].data_type);
        let common = match self.common_type(&[a, b]) {
            DataType::Bool => DataType::U8,
            common if types.iter().any(|own| own.is_float()) => common,
            _ if types.contains(&DataType::U64)
                && types.iter().any(|own| own.class() == Class::Signed) =>
            {
                return self.compare_with_u64(function, [a, b]);
            }
            _ if self[a].is_weak || self[b].is_weak => DataType::I64,
            common => common,
        };
        let operands = self.cast_all(&[a, b], common)?;
        self.add_function(function, operands, DataType::Bool)
    }

    /// A signed integer is below every `u64` if it is negative, and otherwise is one itself.
    fn compare_with_u64(&mut self, function: Function, mut both: [Id; 2]) -> Result<Id> {
        let side = usize::from(self[both[0]].data_type == DataType::U64);
        let (signed, zero, minus_one) = (both[side], self.integer(0)?, self.integer(-1)?);
        let sign = self.operator(Maximum, &[signed, minus_one])?;
        let sign = self.operator(Minimum, &[sign, zero])?;
        let is_negative = self.compare(Less, sign, zero)?;
        both[side] = self.operator(Maximum, &[signed, zero])?;
        let operands = self.cast_all(&both, DataType::U64)?;
        let as_unsigned = self.add_function(function, operands, DataType::Bool)?;
        if function == NotEqual || (function != Equal && side == 0) {
            return self.apply(Or, &[is_negative, as_unsigned]);
        }
        let is_not_negative = self.apply(Not, &[is_negative])?;
        self.apply(And, &[is_not_negative, as_unsigned])
    }

    /// Refuses a matrix.
    pub(super) fn must_have_elements(&self, values: &[Id]) -> Result<()> {
        match values.iter().any(|&id| self.rank(id) == Rank::Matrix) {
            true => self.refuse("a matrix can only be multiplied by a vector, with @, or given to row_sum and its like"),
            false => Ok(()),
        }
    }
}
