//! The element types' names in the Open Inference Protocol, which follow from their classes and sizes.

use std::sync::LazyLock;

use cl_actors_arrays::{Class, DataType};

use crate::error::{Result, invalid, listed, quoted};

/// In the order of [`DataType::ALL`].
static NAMES: LazyLock<Vec<String>> = LazyLock::new(|| {
    let name = |data_type: &DataType| match (data_type.class(), 8 * data_type.bytes()) {
        (Class::Boolean, _) => "BOOL".to_owned(),
        (Class::Unsigned, bits) => format!("UINT{bits}"),
        (Class::Signed, bits) => format!("INT{bits}"),
        (Class::Float, bits) => format!("FP{bits}"),
    };
    DataType::ALL.iter().map(name).collect()
});

pub(crate) fn protocol_name(data_type: DataType) -> &'static str {
    &NAMES[data_type as usize]
}

pub(crate) fn type_named(name: &str) -> Result<DataType> {
    let place = NAMES.iter().position(|known| known == name);
    let unknown = || invalid!("the datatype {} is not one of {}", quoted(name), listed(&*NAMES));
    place.map(|place| DataType::ALL[place]).ok_or_else(unknown)
}
