//! A user's line of OpenCL C, and how it enters a program.

use std::collections::BTreeSet;

use cl_actors::{Element, Error, Result};

use super::Source;
use crate::number::require;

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
    /// `In` and `cl_actors_out` for `Out`.
    pub fn expression<In: Element, Out: Element>(
        mut self,
        expression: &Expression,
        head: &str,
    ) -> Result<Self> {
        require::<In>(&self.device).and(require::<Out>(&self.device))?;
        let Expression { declarations, text } = expression;
        let types = [alias::<In>("cl_actors_in")?, alias::<Out>("cl_actors_out")?].concat();
        // Without contraction, the expression rounds alike wherever it is inlined.
        self.users = format!(
            "#pragma OPENCL FP_CONTRACT OFF\n\
             #line 1 \"declarations\"\n{declarations}\n\
             #line 1 \"element types\"\n{types}{head} {{ return (\n\
             #line 1 \"expression\"\n{text}\n); }}\n"
        );
        Ok(self)
    }
}

/// The user's code, in a form that our blocks can follow. Which names those declare depends on the
/// device, so the user's get others where they are the same, and the user's macros end with the code.
pub(super) fn kept_apart(users: &str, ours: &str) -> String {
    if users.is_empty() {
        return String::new();
    }
    let taken: BTreeSet<&str> = ours.lines().filter_map(name_declared_in).collect();
    let renamed: BTreeSet<&str> = words(users).filter(|word| taken.contains(word)).collect();
    let macros = users.lines().filter_map(|line| {
        let mut directive = words(line.trim_start().strip_prefix('#')?);
        directive.next().filter(|word| *word == "define").and(directive.next())
    });
    let before = renamed.iter().map(|name| format!("#define {name} users_{name}\n"));
    let after = renamed.iter().copied().chain(macros).map(|name| format!("#undef {name}\n"));
    before.chain([users.to_owned()]).chain(after).collect()
}

fn words(text: &str) -> impl DoubleEndedIterator<Item = &str> {
    text.split(|c: char| !c.is_ascii_alphanumeric() && c != '_').filter(|word| !word.is_empty())
}

/// Our files are formatted, so a function, type or constant is named in a line that is not indented.
fn name_declared_in(line: &str) -> Option<&str> {
    let head = line.split(['(', '{', '=', ';']).next()?;
    let name = words(head).next_back().filter(|name| !["struct", "union"].contains(name));
    name.filter(|_| !line.starts_with([' ', '#', '/']))
}

/// The compiler's log is the only way to speak here, so the check's name is its message.
fn alias<T: Element>(name: &str) -> Result<String> {
    let (real, bytes) = (T::NAME, size_of::<T>());
    // Safe code chooses an element's name, so that must not be able to bring code with it.
    if !real.chars().all(|c| c.is_ascii_alphanumeric() || c == '_' || c == ' ') {
        return Err(Error::invalid(format!("the element's name {real:?} is no name of a type")));
    }
    Ok(format!(
        "typedef {real} {name};\n\
         typedef char {name}_does_not_have_the_{bytes}_bytes_of_its_Rust_type[sizeof({real}) == {bytes} ? 1 : -1];\n"
    ))
}
