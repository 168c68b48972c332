//! Reads arrays from files as people save them. Where a file is ambiguous, it says so.

mod cells;
mod comments;
mod head;
mod layout;
mod lines;
mod npy;
mod numbered;
mod reader;
mod rows;
mod separator;
mod totals;

use std::fs::File;
use std::io::{self, BufRead, BufReader, Cursor, Read};
use std::path::Path;
use std::str::FromStr;

use anyhow::{Context, Result, bail, ensure};
use cl_actors_service::DataType;
use clap::Args;
use clap::builder::{PossibleValuesParser, TypedValueParser};

use cells::Decimal;
pub use cells::parse_number;
use comments::Comments;
pub use reader::Reader;
use reader::Source;
use rows::Quotes;
use separator::Separator;
use totals::Totals;

#[derive(Args, Default)]
#[command(next_help_heading = "Input")]
pub struct Options {
    /// Read the values as this type [default: the file's; for text i64, or f64 unless all are integers]
    #[arg(long = "type", value_parser = type_names(), value_name = "TYPE", ignore_case = true)]
    pub element: Option<DataType>,
    /// What stands between the cells of a text file [default: found from the file]
    #[arg(long, value_enum)]
    separator: Option<Separator>,
    /// The decimal mark of a text file; the other mark may then group thousands
    #[arg(long, value_enum)]
    decimal: Option<Decimal>,
    /// Pass over the first N lines of a text file
    #[arg(long, value_name = "N", default_value_t = 0, hide_default_value = true)]
    skip: usize,
    /// Read the first row with numbers as data, though it could be a header
    #[arg(long)]
    no_header: bool,
    /// What to do with the rows of a text file that are labelled as a total, sum or average [default: ask]
    #[arg(long, value_enum)]
    totals: Option<Totals>,
    /// What to do with the lines of a text file that begin like #A1 [default: ask, if they look like rows]
    #[arg(long, value_enum)]
    comments: Option<Comments>,
    /// What a quote at the start of a cell means [default: enclose, but ask if it encloses rows]
    #[arg(long, value_enum)]
    quotes: Option<Quotes>,
}

fn type_names() -> impl TypedValueParser<Value = DataType> {
    PossibleValuesParser::new(DataType::NUMBERS.map(DataType::name)).try_map(|name| name.parse())
}

/// A job wants one column, and the file has several. A command may know more ways out.
#[derive(Debug, thiserror::Error)]
#[error("it has {width} columns; choose one with --column{choices}")]
pub struct SeveralColumns {
    width: usize,
    choices: String,
}

/// A column as the user named it.
#[derive(Clone, Debug)]
pub struct Column(String);

impl FromStr for Column {
    type Err = std::convert::Infallible;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        Ok(Self(text.trim().to_owned()))
    }
}

impl Column {
    /// Its place among `width` columns with these names, if any.
    fn place(&self, names: &[String], width: usize) -> Result<usize> {
        let Self(wanted) = self;
        let matching = |same: &dyn Fn(&str) -> bool| {
            (0..names.len()).filter(|&place| same(&names[place])).collect::<Vec<_>>()
        };
        let mut named = matching(&|name| name == wanted);
        if named.is_empty() {
            named = matching(&|name| name.to_lowercase() == wanted.to_lowercase());
        }
        match (&named[..], wanted.parse::<usize>()) {
            (&[place], Ok(number)) if number != place + 1 && (1..=width).contains(&number) => {
                bail!(
                    "--column {wanted} could be the column of that name or of that number; pass over the header with --skip, and give the number"
                )
            }
            (&[place], _) => Ok(place),
            ([], Ok(number)) if (1..=width).contains(&number) => Ok(number - 1),
            ([], Ok(_)) => {
                bail!("there is no column {wanted}: they are numbered from 1 to {width}")
            }
            ([], _) if names.is_empty() => bail!(
                "there is no header to find {wanted:?} in; give the column's number, from 1 to {width}"
            ),
            ([], _) => bail!("no column is named {wanted:?}; the header has: {}", names.join(", ")),
            _ => bail!(
                "{} columns are named {wanted:?}; give the number of the one you mean",
                named.len()
            ),
        }
    }
}

/// What a job wants of a file.
#[derive(Clone, Copy)]
pub enum Wanted<'a> {
    /// The only row or column, or the named column.
    Vector(Option<&'a Column>),
    /// The same, but the name is meant only for a file that has several columns.
    VectorOr(&'a Column),
    /// Every cell.
    Table,
    /// Every cell, but the very last may be missing and is then 0.
    Diagonals,
}

impl Wanted<'_> {
    /// The column that the user named, if any.
    fn named(&self) -> Option<&Column> {
        match *self {
            Self::Vector(column) => column,
            Self::VectorOr(column) => Some(column),
            Self::Table | Self::Diagonals => None,
        }
    }

    /// The one column to read, or `None` for all. `rows` may be counted only up to 2.
    fn column(self, names: &[String], rows: usize, width: usize) -> Result<Option<usize>> {
        match self {
            Self::Table | Self::Diagonals => Ok(None),
            Self::VectorOr(column) => match column.place(names, width) {
                Ok(place) if rows > 1 || !names.is_empty() => Ok(Some(place)),
                placed => {
                    Self::Vector(None).column(names, rows, width).or_else(|_| placed.map(Some))
                }
            },
            Self::Vector(Some(column)) => column.place(names, width).map(Some),
            Self::Vector(None) if width <= 1 || (rows <= 1 && names.is_empty()) => Ok(None),
            Self::Vector(None) if names.is_empty() => {
                bail!(SeveralColumns { width, choices: format!(", from 1 to {width}") })
            }
            Self::Vector(None) => {
                bail!(SeveralColumns { width, choices: format!(": {}", names.join(", ")) })
            }
        }
    }
}

/// A file's name in messages.
pub fn name_of(path: &Path) -> String {
    if path == "-" { "standard input".to_owned() } else { path.display().to_string() }
}

/// Standard input can be read only once.
pub fn distinct<'a>(paths: impl IntoIterator<Item = &'a Path>) -> Result<()> {
    ensure!(
        paths.into_iter().filter(|path| *path == "-").count() <= 1,
        "only one of the files can be standard input"
    );
    Ok(())
}

impl Options {
    /// Opens a file. Without `--type`, its text is read as `like` if that is given.
    pub fn open(&self, path: &Path, wanted: Wanted, like: Option<DataType>) -> Result<Reader> {
        let name = name_of(path);
        let source = self.source(path, &name, wanted, like).context(name.clone())?;
        Ok(Reader::new(name, source, self.element))
    }

    /// A column from each of two files. Two names go to them in order; one is for whichever has it.
    /// If `alike`, the second's text is read as the first's type.
    pub fn open_two(
        &self,
        paths: [&Path; 2],
        columns: &[Column],
        alike: bool,
    ) -> Result<[Reader; 2]> {
        let wanted = match columns {
            [] => [Wanted::Vector(None); 2],
            [both] => [Wanted::VectorOr(both); 2],
            [first, second] => [first, second].map(|column| Wanted::Vector(Some(column))),
            _ => bail!("--column is given {} times, but there are two files", columns.len()),
        };
        distinct(paths)?;
        let first = self.open(paths[0], wanted[0], None)?;
        let second = self.open(paths[1], wanted[1], alike.then_some(first.element))?;
        if let [Column(name)] = columns {
            ensure!(
                first.size.is_picked || second.size.is_picked,
                "neither file has a column {name:?}"
            );
        }
        Ok([first, second])
    }

    fn source(
        &self,
        path: &Path,
        name: &str,
        wanted: Wanted,
        like: Option<DataType>,
    ) -> Result<Source> {
        let mut reader: Box<dyn BufRead> = if path == "-" {
            Box::new(io::stdin().lock())
        } else {
            Box::new(BufReader::with_capacity(1 << 16, File::open(path)?))
        };
        let mut bytes = Vec::new();
        reader.by_ref().take(npy::MAGIC.len() as u64).read_to_end(&mut bytes)?;
        if bytes == npy::MAGIC {
            let file = std::fs::metadata(path).ok().filter(|file| path != "-" && file.is_file());
            return npy::open(
                Box::new(Cursor::new(bytes).chain(reader)),
                file.map(|file| file.len()),
                wanted,
            );
        }
        if path.extension().is_some_and(|extension| extension.eq_ignore_ascii_case("npy")) {
            bail!("it does not begin as a .npy file does; it is cut short, or of another format");
        }
        reader.read_to_end(&mut bytes)?;
        let (text, ..) = encoding_rs::UTF_8.decode(&bytes);
        if text.contains('\0') {
            bail!(
                "it is neither text nor a .npy file; save a spreadsheet as CSV, and take an array out of its archive"
            );
        }
        layout::read(&text, name, self, wanted, like)
    }
}
