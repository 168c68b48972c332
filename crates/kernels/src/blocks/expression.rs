//! A user's line of OpenCL C, and how it enters a program.

use cl_actors::{Device, Element, Error, Result, f16};

use super::source::Source;
use crate::element::require;

/// An expression in OpenCL C, for a [`Map`](crate::Map), a [`Select`](crate::Select) or an
/// [`Operator`](crate::Operator). Each says which variables it can use.
///
/// Its arithmetic is C's, with no checks: unsigned integers wrap and floats reach infinity, while a
/// signed overflow or an integer division by zero gives any value.
#[derive(Clone, Debug)]
pub struct Expression {
    declarations: String,
    text: String,
}

impl Expression {
    /// An expression such as `x * x` or `max(a, b)`.
    ///
    /// # Safety
    /// It is code, and on a CPU device it runs in this process. It must touch no memory but its
    /// variables and its own constants. Never make one of text from someone you do not trust.
    pub unsafe fn new(text: &str) -> Self {
        // SAFETY: there is no further code.
        unsafe { Self::with_declarations("", text) }
    }

    /// The same, after the types, constants and functions that it or the elements need.
    ///
    /// # Safety
    /// As for [`new`](Self::new).
    pub unsafe fn with_declarations(declarations: &str, text: &str) -> Self {
        Self { declarations: declarations.to_owned(), text: text.to_owned() }
    }
}

/// An element type that a user's expression reads or gives.
#[derive(Clone, Copy)]
pub(crate) struct UsersType {
    name: &'static str,
    pub bytes: usize,
}

impl UsersType {
    pub fn of<T: Element>() -> Self {
        Self { name: T::NAME, bytes: size_of::<T>() }
    }

    /// Declares an alias of the type, and checks its size at compile time. A failure shows only in
    /// the compiler's log, so the check's identifier is worded as the error message.
    fn declared_as(self, alias: &str, device: &Device) -> Result<String> {
        let Self { name, bytes } = self;
        require(name, device)?;
        // Safe code chooses an element's name, so that must not be able to bring code with it.
        if !name.chars().all(|c| c.is_ascii_alphanumeric() || c == '_' || c == ' ') {
            return Err(Error::invalid(format!(
                "the element's name {name:?} is no name of a type"
            )));
        }
        Ok(format!(
            "typedef {name} {alias};\n\
             typedef char {alias}_does_not_have_the_{bytes}_bytes_of_its_Rust_type[sizeof({name}) == {bytes} ? 1 : -1];\n"
        ))
    }
}

impl Source {
    /// The user's declarations, and `cl_actors_expression`, whose `head` may name `cl_actors_in` and
    /// `cl_actors_out`. In memory the input is `cl_actors_stored`, from which `EXPRESSION_INPUT` makes
    /// an argument: they differ for `f16`, which an expression sees as a `float`.
    pub fn expression(
        self,
        expression: &Expression,
        input: UsersType,
        output: Option<UsersType>,
        head: &str,
    ) -> Result<Self> {
        if output.is_some_and(|output| output.name == f16::NAME) {
            return Err(Error::invalid(
                "an expression can read f16 but not give it; let it give f32",
            ));
        }
        let (stored, seen, conversion) = match input.name == f16::NAME {
            true => {
                (UsersType { name: u16::NAME, ..input }, UsersType::of::<f32>(), "half_to_float(x)")
            }
            false => (input, input, "(x)"),
        };
        let mut types = seen.declared_as("cl_actors_in", self.device())?;
        types += &stored.declared_as("cl_actors_stored", self.device())?;
        if let Some(output) = output {
            types += &output.declared_as("cl_actors_out", self.device())?;
        }
        let Expression { declarations, text } = expression;
        // Without contraction, the expression rounds alike wherever it is inlined.
        let code = format!(
            "#pragma OPENCL FP_CONTRACT OFF\n\
             #line 1 \"declarations\"\n{declarations}\n\
             #line 1 \"element types\"\n{types}{head} {{ return (\n\
             #line 1 \"expression\"\n{text}\n); }}\n"
        );
        Ok(self.after_users_code(code).define("EXPRESSION_INPUT(x)", conversion))
    }
}
