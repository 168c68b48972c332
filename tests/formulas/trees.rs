//! Draws formulas as trees, whose operands have the types that their operators need.

use std::fmt;
use std::rc::Rc;

use cl_actors_arrays::{Class, DataType};
use rand::RngExt;
use rand::rngs::StdRng;
use rand::seq::IndexedRandom;

pub type Tree = Rc<Node>;

pub struct Node {
    pub data_type: DataType,
    /// An input's name, an operator, a function's name, `cast`, `number`, or a subscript in brackets.
    pub label: String,
    pub operands: Vec<Tree>,
}

impl fmt::Display for Node {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match (&self.label[..], &self.operands[..]) {
            (name, []) if name.parse::<f64>().is_ok() => write!(f, "{}({name})", self.data_type),
            (name, []) => f.write_str(name),
            ("cast", [value]) => write!(f, "{}({value})", self.data_type),
            ("[]", [array, index]) => write!(f, "{array}[{index}]"),
            (slice, [array]) if slice.starts_with('[') => write!(f, "{array}{slice}"),
            (mark @ ("-" | "~"), [value]) => write!(f, "({mark}{value})"),
            (mark, [a, b]) if !mark.starts_with(char::is_alphabetic) => {
                write!(f, "({a} {mark} {b})")
            }
            (name, all) => {
                write!(f, "{name}({})", Vec::from_iter(all.iter().map(Rc::to_string)).join(", "))
            }
        }
    }
}

fn node(data_type: DataType, label: &str, operands: impl Into<Vec<Tree>>) -> Tree {
    Rc::new(Node { data_type, label: label.to_owned(), operands: operands.into() })
}

fn cast(value: Tree, to: DataType) -> Tree {
    if value.data_type == to { value } else { node(to, "cast", [value]) }
}

fn number(data_type: DataType, number: i32) -> Tree {
    node(data_type, &number.to_string(), [])
}

/// The names of the two inputs of a type. The input `places` holds indices into them.
pub fn input_names(data_type: DataType) -> [String; 2] {
    ["a", "b"].map(|letter| format!("{letter}_{data_type}"))
}

/// A family of equally long arrays: the inputs, or what is made of another family's arrays.
#[derive(Clone)]
enum Family {
    Inputs,
    Filtered(Rc<Family>, Tree),
    /// By any of these slices, which leave the same length.
    Sliced(Rc<Family>, &'static [&'static str]),
    Doubled(Rc<Family>),
}

pub struct Drawer {
    pub random: StdRng,
    /// The types that the formula may have.
    pub types: Vec<DataType>,
    pub uses_jobs: bool,
    families: Vec<Rc<Family>>,
    /// Arrays so far, for use a second time.
    arrays: Vec<(Rc<Family>, Tree)>,
}

impl Drawer {
    pub fn new(random: StdRng, types: Vec<DataType>, uses_jobs: bool) -> Self {
        Self {
            random,
            types,
            uses_jobs,
            families: vec![Rc::new(Family::Inputs)],
            arrays: Vec::new(),
        }
    }

    fn any<T: Clone>(&mut self, all: &[T]) -> T {
        all.choose(&mut self.random).unwrap().clone()
    }

    fn any_type(&mut self) -> DataType {
        self.any(&self.types.clone())
    }

    /// A result of a formula.
    pub fn result(&mut self, depth: usize) -> Tree {
        let (family, data_type) = (self.family(), self.any_type());
        match self.random.random_ratio(1, 3) {
            true => self.scalar(data_type, depth),
            false => self.array(&family, data_type, depth),
        }
    }

    fn family(&mut self) -> Rc<Family> {
        let parent = self.any(&self.families.clone());
        let family = Rc::new(match self.random.random_range(0..9) {
            _ if self.families.len() > 2 => return parent,
            0..3 => Family::Filtered(parent.clone(), self.array(&parent, DataType::Bool, 1)),
            3 => Family::Sliced(parent, self.any(&[&["[1:]", "[:-1]"][..], &["[::2]", "[::-2]"]])),
            4 => Family::Doubled(parent),
            _ => return parent,
        });
        self.families.push(family.clone());
        family
    }

    fn array(&mut self, family: &Rc<Family>, data_type: DataType, depth: usize) -> Tree {
        let is_alike = |(own, tree): &&(Rc<Family>, Tree)| {
            Rc::ptr_eq(own, family) && tree.data_type == data_type
        };
        let earlier = self.arrays.iter().rfind(is_alike).map(|(_, tree)| tree.clone());
        let array = match (self.random.random_range(0..20), depth.checked_sub(1)) {
            (0..3, _) if let Some(earlier) = earlier => return earlier,
            (3..6, _) | (_, None) => self.member(family, data_type, depth),
            (6..9, Some(depth)) => {
                let name = self.any(&["cumsum", "cumsum", "cummin", "cummax"]);
                let values = self.array(family, data_type, depth);
                fold(name, values, data_type)
            }
            (9, Some(depth)) => {
                let source = self.array(&self.families[0].clone(), data_type, depth);
                node(data_type, "[]", [source, self.places(family)])
            }
            (10, Some(depth)) => {
                let base = self.array(family, data_type, depth);
                match self.random.random_range(0..3) {
                    0 if self.uses_jobs => node(data_type, "sort", [base]),
                    1 if matches!(**family, Family::Inputs) => {
                        let values = self.array(family, data_type, depth);
                        node(data_type, "scatter", [base, self.places(family), values])
                    }
                    _ => {
                        let len = node(DataType::I64, "len", [self.places(family)]);
                        let range = node(DataType::I64, "arange", [len]);
                        let is_early =
                            node(DataType::Bool, "<", [range, number(DataType::I64, 40)]);
                        node(data_type, "where", [is_early, base, number(data_type, 1)])
                    }
                }
            }
            (_, Some(depth)) => self.elementwise(Some(family), data_type, depth),
        };
        self.arrays.push((family.clone(), array.clone()));
        array
    }

    /// An input, or an array of the family's parent in the family's form.
    fn member(&mut self, family: &Family, data_type: DataType, depth: usize) -> Tree {
        let depth = depth.saturating_sub(1);
        match family {
            Family::Inputs => node(data_type, &self.any(&input_names(data_type)), []),
            _ => self.in_form_of(family, &mut |this, parent| this.array(parent, data_type, depth)),
        }
    }

    fn places(&mut self, family: &Family) -> Tree {
        match family {
            Family::Inputs => node(DataType::I32, "places", []),
            _ => self.in_form_of(family, &mut |this, parent| this.places(parent)),
        }
    }

    fn in_form_of(
        &mut self,
        family: &Family,
        draw: &mut dyn FnMut(&mut Self, &Rc<Family>) -> Tree,
    ) -> Tree {
        let (label, operands) = match family {
            Family::Filtered(parent, mask) => ("[]", vec![draw(self, parent), mask.clone()]),
            Family::Sliced(parent, slices) => (self.any(slices), vec![draw(self, parent)]),
            Family::Doubled(parent) => {
                ("concatenate", vec![draw(self, parent), draw(self, parent)])
            }
            Family::Inputs => unreachable!("the inputs have no parent"),
        };
        node(operands[0].data_type, label, operands)
    }

    fn scalar(&mut self, data_type: DataType, depth: usize) -> Tree {
        let Some(depth) = depth.checked_sub(1) else {
            return number(
                data_type,
                self.random.random_range(0..if data_type == DataType::Bool { 2 } else { 6 }),
            );
        };
        if self.random.random_ratio(1, 4) {
            return self.elementwise(None, data_type, depth);
        }
        let family = self.family();
        let name = match data_type {
            DataType::Bool => self.any(&["any", "all", "max"]),
            _ => self.any(&["sum", "sum", "min", "max", "argmin", "argmax", "mean"]),
        };
        fold(name, self.array(&family, data_type, depth), data_type)
    }

    /// An array of the family, or without one a scalar.
    fn value(&mut self, family: Option<&Rc<Family>>, data_type: DataType, depth: usize) -> Tree {
        match family {
            Some(family) => self.array(family, data_type, depth),
            None => self.scalar(data_type, depth),
        }
    }

    fn elementwise(&mut self, family: Option<&Rc<Family>>, to: DataType, depth: usize) -> Tree {
        let labels: &[&str] = match to.class() {
            Class::Boolean => {
                &["<", "<=", ">", ">=", "==", "!=", "&", "|", "^", "~", "cast", "where"]
            }
            Class::Float => &[
                "+", "-", "*", "/", "//", "%", "sqrt", "floor", "ceil", "abs", "neg", "minimum",
                "maximum", "cast", "where",
            ],
            _ => &[
                "+", "-", "*", "//", "%", "**", "&", "|", "^", "~", "abs", "neg", "minimum",
                "maximum", "cast", "where",
            ],
        };
        let label = self.any(labels);
        let compares = label.contains(['<', '>', '=']);
        let from = if compares || label == "cast" { self.any_type() } else { to };
        let first = self.value(family, from, depth);
        let second = |this: &mut Self| match this.random.random_range(0..6) {
            0 => this.scalar(from, depth),
            1 => this.scalar(from, 0),
            _ => this.value(family, from, depth),
        };
        match label {
            "cast" => cast(first, to),
            "neg" => node(to, "-", [first]),
            "~" | "abs" | "sqrt" | "floor" | "ceil" => node(to, label, [first]),
            "where" => {
                node(to, label, [self.value(family, DataType::Bool, depth), first, second(self)])
            }
            "minimum" | "maximum" => without_minus_zero(node(to, label, [first, second(self)])),
            _ => node(to, label, [first, second(self)]),
        }
    }
}

/// NumPy leaves open which zero a minimum or a sum is.
fn without_minus_zero(value: Tree) -> Tree {
    let data_type = value.data_type;
    if data_type.is_float() { node(data_type, "+", [value, number(data_type, 0)]) } else { value }
}

/// A scan or a reduction, as the type `to`. Floats are summed as small whole numbers, so that the order of
/// the additions does not show.
fn fold(name: &str, mut values: Tree, to: DataType) -> Tree {
    let sums = name.ends_with("sum") || name == "mean";
    if sums && to.is_float() {
        values = node(to, "maximum", [values, number(to, -9)]);
        values = node(to, "floor", [node(to, "minimum", [values, number(to, 9)])]);
    }
    let data_type = match (name, to.class()) {
        ("argmin" | "argmax", _) => DataType::I64,
        ("mean", Class::Signed | Class::Unsigned) => {
            values = node(to, "%", [values, number(to, 100)]);
            DataType::F64
        }
        (_, Class::Unsigned) if sums => DataType::U64,
        (_, Class::Signed | Class::Boolean) if sums => DataType::I64,
        _ => to,
    };
    let folded = without_minus_zero(node(data_type, name, [values]));
    // Most sums and places would not fit a narrow type.
    match to.integers() {
        Some(_) if !data_type.is_float() && to.bytes() < 4 && data_type != to => {
            cast(node(data_type, "%", [folded, number(data_type, 11)]), to)
        }
        _ => cast(folded, to),
    }
}
