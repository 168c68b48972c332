//! Kernel actors: from a program's source to a stage.

mod actor;
mod argument;
mod buffers;
mod declaration;
mod declared;
mod dynamic;
mod groups;
mod image_signature;
mod images;
mod launch;
mod length_rule;
mod lengths;
mod message;
mod pace;
mod prepare;
mod program;
mod range;
mod signature;

pub use declaration::Declaration;
pub use dynamic::{Dynamic, DynamicDeclaration};
pub use message::{Message, NoRange, WithRange};
pub use program::Program;
pub use range::NdRange;
