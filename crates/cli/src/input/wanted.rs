//! What a job wants of a file.

use std::str::FromStr;

use anyhow::{Result, anyhow, bail};
use cl_actors_service::DataType;

use super::keys::KeySink;

/// What is wanted of one file, whatever its format.
#[derive(Clone, Copy)]
pub struct ReadSpec<'a> {
    pub wanted: Wanted<'a>,
    /// The type that the user chose with `--type`, to which values may be rounded.
    pub element: Option<DataType>,
    /// The type to read text as if the user chose none.
    pub like: Option<DataType>,
    pub gaps: GapPolicy,
    /// Whether a total that is left out becomes a gap, so that later rows keep their places.
    pub keeps_places: bool,
    pub keys: Option<KeySpec<'a>>,
}

/// The column that groups the values, and where its text goes.
#[derive(Clone, Copy)]
pub struct KeySpec<'a> {
    pub column: &'a Column,
    pub sink: &'a KeySink,
}

/// What happens at a missing value.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum GapPolicy {
    /// The value is marked as a gap, for the job to leave out.
    Skipped,
    /// Reading fails with the advice to pass `--missing skip`.
    Unasked,
    /// Reading fails, since the job cannot leave values out.
    Meaningless,
}

impl GapPolicy {
    pub fn advice(self) -> &'static str {
        match self {
            Self::Meaningless => {
                "fill it in, since --missing skip has no meaning for this job, which needs every value"
            }
            _ => "pass --missing skip to leave missing values out",
        }
    }
}

/// The error when a job wants one column and the file has several. A command may add advice.
#[derive(Debug, thiserror::Error)]
#[error("it has {width} columns; choose one with --column{choices}")]
pub struct SeveralColumns {
    width: usize,
    choices: String,
}

/// A column as the user named it.
#[derive(Clone, Debug)]
pub struct Column(pub String);

impl FromStr for Column {
    type Err = std::convert::Infallible;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        Ok(Self(text.trim().to_owned()))
    }
}

impl Column {
    /// The name that this could be. `name:2` is only a name, and `number:2` only a number.
    pub fn name(&self) -> Option<&str> {
        let after = |prefix| self.0.strip_prefix(prefix).filter(|own| own.parse::<usize>().is_ok());
        after("number:").is_none().then(|| after("name:").unwrap_or(&self.0))
    }

    /// The number, counted from 1, that this could be.
    pub fn number(&self) -> Option<usize> {
        self.0.strip_prefix("number:").unwrap_or(&self.0).parse().ok()
    }

    /// The column's index among `width` columns. `names` is empty if there is no header.
    pub fn index(&self, names: &[String], width: usize) -> Result<usize> {
        let wanted = self.name().unwrap_or(&self.0);
        let matching = |same: &dyn Fn(&str) -> bool| {
            (0..names.len()).filter(|&index| same(&names[index])).collect::<Vec<_>>()
        };
        let mut named = matching(&|name| name == wanted);
        if named.is_empty() {
            named = matching(&|name| name.to_lowercase() == wanted.to_lowercase());
        }
        match (&named[..], self.number()) {
            (&[index], Some(number)) if number != index + 1 && (1..=width).contains(&number) => {
                bail!(
                    "--column {wanted} could be the column of that name or of that number; pass --column name:{wanted} or --column number:{wanted}"
                )
            }
            (&[index], _) => Ok(index),
            ([], Some(number)) if (1..=width).contains(&number) => Ok(number - 1),
            ([], Some(number)) => {
                bail!("there is no column {number}: they are numbered from 1 to {width}")
            }
            ([], _) if names.is_empty() => bail!(
                "there is no header to find {wanted:?} in; give the column's number, from 1 to {width}"
            ),
            ([], _) => bail!("no column is named {wanted:?}; the header has: {}", listed(names)),
            _ => bail!(
                "{} columns are named {wanted:?}; give the number of the one you mean",
                named.len()
            ),
        }
    }
}

/// Names as a list for a message, cut short for a table of very many columns.
pub fn listed(names: &[String]) -> String {
    const MOST: usize = 100;
    let more = if names.len() > MOST { ", ..." } else { "" };
    let named = names.iter().take(MOST).filter(|name| !name.is_empty());
    named.map(|name| name.escape_debug().to_string()).collect::<Vec<_>>().join(", ") + more
}

/// Which of a file's values a job wants.
#[derive(Clone, Copy)]
pub enum Wanted<'a> {
    /// The only row or column, or the named column.
    Vector(Option<&'a Column>),
    /// As `Vector`, but the name is ignored for a file with a single column that lacks it.
    VectorOr(&'a Column),
    /// As `Vector`, but without a name every column of a table.
    Vectors(Option<&'a Column>),
    /// The named column, which may hold text. That is read as its numbers in a dictionary.
    Keys(&'a Column),
    /// Every cell of a table. The name is that of an array in an `.npz` file.
    Table(Option<&'a Column>),
    /// Every value of an array with this many dimensions, and the array's name in an `.npz` file.
    Array(usize, Option<&'a Column>),
    /// The two diagonals of a tridiagonal matrix. The very last cell may be missing, and is then 0.
    Diagonals,
}

impl<'a> Wanted<'a> {
    /// The column that the user named, if any.
    pub fn column(self) -> Option<&'a Column> {
        match self {
            Self::Vector(column) | Self::Vectors(column) => column,
            Self::VectorOr(column) | Self::Keys(column) => Some(column),
            Self::Table(_) | Self::Array(..) | Self::Diagonals => None,
        }
    }

    /// The index of the one column to read, or `None` for all columns after the `labels` that hold
    /// row labels. Callers need not count `rows` beyond 2.
    pub fn pick(
        self,
        names: &[String],
        rows: usize,
        width: usize,
        labels: usize,
    ) -> Result<Option<usize>> {
        match self {
            Self::Array(rank, _) => bail!("it is a table, and the job takes {rank} dimensions"),
            Self::Table(Some(Column(name))) => Err(anyhow!(
                "the job takes the whole table, so --column {name} can only name an array of an .npz file"
            )),
            Self::Table(None) | Self::Vectors(None) | Self::Diagonals => Ok(None),
            Self::VectorOr(column) => match column.index(names, width) {
                Ok(index) if rows > 1 || !names.is_empty() => Ok(Some(index)),
                placed => Self::Vector(None)
                    .pick(names, rows, width, labels)
                    .or_else(|_| placed.map(Some)),
            },
            Self::Vector(Some(column)) | Self::Vectors(Some(column)) | Self::Keys(column) => {
                column.index(names, width).map(Some)
            }
            Self::Vector(None) if width <= labels + 1 || (rows <= 1 && names.is_empty()) => {
                Ok(None)
            }
            Self::Vector(None) if names.is_empty() => {
                bail!(SeveralColumns { width, choices: format!(", from 1 to {width}") })
            }
            Self::Vector(None) => {
                bail!(SeveralColumns {
                    width: width - labels,
                    choices: format!(": {}", listed(names))
                })
            }
        }
    }
}
