//! The options that say how to read files.

use anyhow::{Result, bail};
use cl_actors_service::DataType;
use clap::builder::{PossibleValuesParser, TypedValueParser};
use clap::{Args, ValueEnum};

use super::text::{Choices, Decimal, Quotes, Separator, Treatment};

/// Each option for text is given once for all of a job's files, or once for each.
#[derive(Args, Default)]
#[command(next_help_heading = "Input")]
pub struct Options {
    /// Read the values as this type [default: the file's; for text i64, or f64 unless all are integers]
    #[arg(long = "type", value_parser = type_names(), value_name = "TYPE", ignore_case = true)]
    pub element: Option<DataType>,
    /// What to do with empty cells, NA, nulls and NaN [default: NaN is a value, and the others are errors]
    #[arg(long, value_enum)]
    pub missing: Option<Missing>,
    /// What stands between the cells of a text file [default: found from the file]
    #[arg(long, value_enum)]
    separator: Vec<Separator>,
    /// The decimal mark of a text file; the other mark may then group thousands
    #[arg(long, value_enum)]
    decimal: Vec<Decimal>,
    /// Pass over the first N lines of a text file. Like each option for text, it can be given once for each file
    #[arg(long, value_name = "N")]
    skip: Vec<usize>,
    /// Pass over this line of a text file and all below it; 0 for none
    #[arg(long, value_name = "LINE")]
    footer: Vec<usize>,
    /// Read the first row with numbers as data, though it could be a header
    #[arg(long)]
    no_header: bool,
    /// What to do with the first column of a text file, if it labels the rows [default: skip it if the header gives it no name]
    #[arg(long, value_enum, value_name = "LABELS")]
    row_labels: Vec<Treatment>,
    /// What to do with the rows of a text file that are labelled as a total, sum or average [default: ask]
    #[arg(long, value_enum)]
    totals: Vec<Treatment>,
    /// What to do with the lines of a text file that begin with # [default: ask, if they look like rows]
    #[arg(long, value_enum)]
    comments: Vec<Treatment>,
    /// What a quote at the start of a cell means [default: enclose, but ask if it encloses rows]
    #[arg(long, value_enum)]
    quotes: Vec<Quotes>,
}

#[derive(Clone, Copy, PartialEq, Eq, ValueEnum)]
pub enum Missing {
    /// Leave them out, as pandas does. The command scan keeps their rows, with nan or a null; eval drops whole rows
    Skip,
}

fn type_names() -> impl TypedValueParser<Value = DataType> {
    PossibleValuesParser::new(DataType::NUMBERS.map(DataType::name)).try_map(|name| name.parse())
}

/// The name of an option that was given once for several files, and a file's choices without it.
pub type SharedOption = (&'static str, Choices);

impl Options {
    /// The choices for the file at this index among `files`, and the options that all files share.
    pub(super) fn choices(
        &self,
        index: usize,
        files: usize,
    ) -> Result<(Choices, Vec<SharedOption>)> {
        let mut choices = Choices { no_header: self.no_header, ..Choices::default() };
        let mut shared = Vec::new();
        macro_rules! choose {
            ($($field:ident $name:literal,)*) => {
                $(choices.$field = match &self.$field[..] {
                    [] => None,
                    [all] => Some(*all),
                    each if each.len() == files => Some(each[index]),
                    each => bail!("{} is given {} times; give it once, or once for each of the {files} files", $name, each.len()),
                };)*
                $(if self.$field.len() == 1 && files > 1 {
                    shared.push(($name, Choices { $field: None, ..choices }));
                })*
            };
        }
        choose! {
            separator "--separator",
            decimal "--decimal",
            skip "--skip",
            footer "--footer",
            row_labels "--row-labels",
            totals "--totals",
            comments "--comments",
            quotes "--quotes",
        }
        Ok((choices, shared))
    }
}
