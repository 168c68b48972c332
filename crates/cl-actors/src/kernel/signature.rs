//! Compares a declaration with the kernel's real parameters.

use super::argument::{Argument, InitialContent, Role, has_extent};
use super::declared::Declared;
use super::image_signature::{self, Verdict};
use super::length_rule::LengthRule;
use crate::driver::{Kernel, KernelParameter, Space};
use crate::error::{Error, Result};

/// The kernel's parameters, if they fit the declaration. Empty if the driver tells only their
/// number. Blocks, since only the compiler can see through a typedef or measure a struct.
pub(super) fn check(declared: &Declared, kernel: &Kernel) -> Result<Vec<KernelParameter>> {
    let refuse = |problem: String| Error::Signature { kernel: declared.kernel.clone(), problem };
    let arguments: Vec<&Argument> =
        declared.arguments.iter().filter(|argument| argument.is_parameter()).collect();
    let parameters = kernel.parameters()?.unwrap_or_else(|| {
        tracing::warn!(
            declared.kernel,
            "the driver does not describe the arguments, so only their number is checked"
        );
        Vec::new()
    });
    let about = |index: usize, problem: &str| match parameters.get(index) {
        Some(parameter) => refuse(format!("argument {index}, `{}`, {problem}", written(parameter))),
        None => refuse(format!("argument {index} {problem}")),
    };

    let device = &declared.program.device;
    for argument in &arguments {
        image_signature::check_support(argument, device)?;
        if let Role::State { cell, .. } = &argument.role {
            cell.region().must_be_on(device)?;
        }
    }
    if arguments.len() != kernel.parameter_count {
        let all: Vec<String> = parameters.iter().map(written).collect();
        let (real, given) = (kernel.parameter_count, arguments.len());
        return Err(refuse(format!(
            "it has {real} arguments ({}), but {given} are declared",
            all.join(", ")
        )));
    }
    for (index, argument) in arguments.iter().enumerate() {
        if let Role::New(_, InitialContent::InputAt(place)) = argument.role
            && !matches!(
                declared.arguments.get(place),
                Some(Argument { role: Role::Input(_) | Role::Optional(_), given: None, .. })
            )
        {
            return Err(about(
                index,
                "is declared as output_over a parameter that is not an earlier plain input",
            ));
        }
    }

    check_lengths(declared).map_err(|problem| refuse(problem.to_owned()))?;

    let mut questions = Vec::new();
    for (index, (argument, parameter)) in arguments.iter().zip(&parameters).enumerate() {
        match image_signature::compare(argument, parameter) {
            Verdict::Unrelated => {}
            Verdict::Fits => continue,
            Verdict::Differs(problem) => return Err(about(index, &problem)),
            Verdict::Unknown(ours) => {
                let real = &parameter.type_name;
                let conflict = format!(
                    "void cl_actors_type_{index}({real}); void cl_actors_type_{index}({ours});"
                );
                questions.push((index, conflict, format!("is declared as a {ours}")));
                continue;
            }
        }
        check_space(argument, parameter).map_err(|problem| about(index, &problem))?;
        let (real, ours) = (parameter.type_name.trim_end_matches(['*', ' ']), argument.type_name);
        let wrong_type = format!("is declared with the type {ours}");
        if real == "void" || (is_built_in(ours) && canonical(real) == canonical(ours)) {
            continue;
        } else if is_built_in(real) && is_built_in(ours) {
            return Err(about(index, &wrong_type));
        } else if canonical(real) != canonical(ours) {
            let conflict = format!(
                "void cl_actors_type_{index}(global {real}*); void cl_actors_type_{index}(global {ours}*);"
            );
            questions.push((index, conflict, wrong_type));
        }
        let size = argument.element_size;
        let measure =
            format!("typedef char cl_actors_size_{index}[sizeof({real}) == {size} ? 1 : -1];");
        questions.push((index, measure, format!("does not have the size of its Rust type, {size} bytes; compare their fields and padding")));
    }
    let all: Vec<&str> = questions.iter().map(|(_, text, _)| text.as_str()).collect();
    if !all.is_empty() && !declared.program.builds_with(&all.join("\n"))? {
        for (index, text, problem) in &questions {
            if !declared.program.builds_with(text)? {
                return Err(about(*index, problem));
            }
        }
    }
    Ok(parameters)
}

fn check_lengths(Declared { arguments, length_rules, .. }: &Declared) -> Result<(), &'static str> {
    let role = |index: usize| arguments.get(index).map(|argument| &argument.role);
    for argument in arguments {
        if matches!(argument.role, Role::ExtentOf(input) if !matches!(role(input), Some(Role::Input(_))))
        {
            return Err("with_extent must follow an input");
        }
    }
    for &LengthRule { output, source, unit } in length_rules {
        match unit {
            _ if !matches!(role(output), Some(Role::New(..))) => {
                return Err("as_long_as and counted must follow an output");
            }
            None if !has_extent(arguments, source) => {
                return Err("as_long_as must name an input that is declared with_extent");
            }
            Some(unit) if !unit.is_multiple_of(arguments[output].element_size) => {
                return Err("the unit of a counted output must be a whole number of its elements");
            }
            _ => {}
        }
    }
    Ok(())
}

fn check_space(argument: &Argument, parameter: &KernelParameter) -> Result<(), String> {
    let (fits, declared_as) = match argument.role {
        Role::Input(_) | Role::Optional(_) | Role::CountOf(_) => (
            matches!(parameter.space, Space::Global | Space::Constant),
            "an input, which needs a global or constant pointer",
        ),
        Role::State { .. } => (
            matches!(parameter.space, Space::Global | Space::Constant),
            "state, which needs a global or constant pointer",
        ),
        Role::Local(_) => {
            (parameter.space == Space::Local, "local memory, which needs a local pointer")
        }
        Role::Scalar(_) | Role::Sent(_) | Role::ExtentOf(_) | Role::Generation => {
            (parameter.space == Space::Private, "a scalar, which is passed by value")
        }
        _ => (
            parameter.is_writable(),
            "written by the kernel, which needs a global pointer that is not const",
        ),
    };
    if fits { Ok(()) } else { Err(format!("is declared as {declared_as}")) }
}

/// The parameter as its source has it.
fn written(parameter: &KernelParameter) -> String {
    if let Some(access) = parameter.access {
        return format!("{access} {} {}", parameter.type_name, parameter.name);
    }
    let space = match parameter.space {
        Space::Global if parameter.is_const => "global const ",
        Space::Global => "global ",
        Space::Constant => "constant ",
        Space::Local => "local ",
        Space::Private => "",
    };
    format!("{space}{} {}", parameter.type_name, parameter.name)
}

/// Normalises a type's name, so that types with the same layout compare equal.
fn canonical(name: &str) -> String {
    let name = name.trim_start_matches("struct ").replace("unsigned ", "u");
    match name.strip_suffix('3') {
        Some(scalar) if SCALARS.contains(&scalar) => format!("{scalar}4"),
        _ => name,
    }
}

const SCALARS: [&str; 11] =
    ["char", "uchar", "short", "ushort", "int", "uint", "long", "ulong", "half", "float", "double"];

fn is_built_in(name: &str) -> bool {
    let name = canonical(name);
    ["16", "8", "4", "2", ""]
        .iter()
        .any(|width| name.strip_suffix(width).is_some_and(|scalar| SCALARS.contains(&scalar)))
}
