//! A user's line of OpenCL C, and how it enters a program.

use cl_actors::Element;

use super::Source;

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

impl Source {
    /// The user's declarations, and `cl_actors_expression`, whose `head` may name `cl_actors_in` for
    /// `In` and `cl_actors_out` for `Out`. It comes before any other block, whose macros could change it.
    pub fn expression<In: Element, Out: Element>(
        self,
        expression: &Expression,
        head: &str,
    ) -> Self {
        let Expression { declarations, text } = expression;
        let types = [alias::<In>("cl_actors_in"), alias::<Out>("cl_actors_out")].concat();
        // Without contraction, the expression rounds alike wherever it is inlined.
        self.file("rounding", "#pragma OPENCL FP_CONTRACT OFF")
            .file("declarations", declarations)
            .file("element types", &format!("{types}{head} {{ return ("))
            .file("expression", &format!("{text}\n); }}"))
            // The names of ours that the declarations are likely to have too.
            .define("combine", "cl_actors_combine")
            .define("Vector", "cl_actors_vector")
    }
}

/// The compiler's log is the only way to speak here, so the check's name is its message.
fn alias<T: Element>(name: &str) -> String {
    let (real, bytes) = (T::NAME, size_of::<T>());
    format!(
        "typedef {real} {name};\n\
         typedef char {name}_does_not_have_the_{bytes}_bytes_of_its_Rust_type[sizeof({real}) == {bytes} ? 1 : -1];\n"
    )
}
