//! Arrow's columns of text, as keys.

use arrow_array::Array;
use arrow_array::cast::AsArray;
use arrow_schema::DataType as Stored;

use super::keys::Dictionary;

pub fn is_text(stored: &Stored) -> bool {
    match stored {
        Stored::Dictionary(_, values) => is_text(values),
        _ => matches!(stored, Stored::Utf8 | Stored::LargeUtf8 | Stored::Utf8View),
    }
}

/// Each row's number in the dictionary. That of a null is arbitrary.
pub fn numbered(column: &dyn Array, dictionary: &mut Dictionary) -> Vec<u32> {
    let number = |text: Option<&str>| text.map_or(0, |text| dictionary.number_of(text.as_bytes()));
    match column.data_type() {
        Stored::Utf8 => column.as_string::<i32>().iter().map(number).collect(),
        Stored::LargeUtf8 => column.as_string::<i64>().iter().map(number).collect(),
        Stored::Utf8View => column.as_string_view().iter().map(number).collect(),
        _ => {
            let column = column.as_any_dictionary();
            match &numbered(column.values(), dictionary)[..] {
                [] => vec![0; column.len()],
                known => column.normalized_keys().into_iter().map(|key| known[key]).collect(),
            }
        }
    }
}
