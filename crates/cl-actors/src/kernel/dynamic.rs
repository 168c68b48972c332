//! Declarations whose arguments are known only at run time, as from a configuration file.

use std::any::Any;

use super::message::{Append, Assemble, NoRange, Split};
use super::{Declaration, Message, Program};
use crate::pipeline::Parcel;

/// The message of a [`Program::dynamic_kernel`]. A wrong number or type of parts fails the request.
#[derive(Debug)]
pub struct Dynamic<C> {
    /// The value that the declaration's closures read.
    pub context: C,
    /// A value for each [`next_part`](Declaration::next_part), of the type that it names.
    pub parts: Vec<Box<dyn Any + Send>>,
}

impl<C: Send + 'static> Message for Dynamic<C> {
    type Parts = ();
}

impl<C> Split for Dynamic<C> {
    fn into_parts(self) -> Vec<Parcel> {
        self.parts
    }

    fn part(&self, index: usize) -> &dyn Any {
        self.parts.get(index).map_or(&(), |part| &**part)
    }
}

/// A reply of any number of parts.
pub struct Listed;

impl<T> Append<T> for Listed {
    type Longer = Self;
}

impl Assemble for Listed {
    type Reply = Vec<Parcel>;

    fn assemble(parts: Vec<Parcel>) -> Vec<Parcel> {
        parts
    }
}

/// A declaration that keeps its type from argument to argument, so that a loop can build it.
pub type DynamicDeclaration<C, Range = NoRange> = Declaration<Dynamic<C>, (), Listed, Range>;

impl Program {
    /// Begins to declare a kernel whose arguments are known only at run time. Its reply is a
    /// `Vec<Box<dyn Any + Send>>`, in the order of the declaration.
    ///
    /// ```
    /// use cl_actors::{Dynamic, NdRange};
    ///
    /// # #[tokio::main] async fn main() -> cl_actors::Result<()> {
    /// # let device = cl_actors::ComputeSystem::start()?.best_device()?;
    /// let program = device.build("kernel void f(global int* x, global int* y) { *y += *x; }").await?;
    /// let mut declared = program.dynamic_kernel::<usize>("f");
    /// for _ in 0..2 {
    ///     declared = declared.next_part::<Vec<i32>>().in_out::<Vec<i32>>();
    /// }
    /// // SAFETY: each message below has an element in each array.
    /// let add = unsafe { declared.range(|message| NdRange::new(message.context)).spawn() }.await?;
    ///
    /// let reply = add.send(Dynamic { context: 1, parts: vec![Box::new(vec![2]), Box::new(vec![3])] }).await?;
    /// assert_eq!(reply[1].downcast_ref(), Some(&vec![5]));
    /// assert!(add.send(Dynamic { context: 1, parts: Vec::new() }).await.is_err());
    /// # Ok(()) }
    /// ```
    pub fn dynamic_kernel<C: Send + 'static>(&self, name: &str) -> DynamicDeclaration<C> {
        Declaration::new(self.clone(), name)
    }
}

impl<C: Send + 'static, Range> DynamicDeclaration<C, Range> {
    /// Says that the message's next part is a `P`, for the next argument to take.
    pub fn next_part<P>(self) -> Declaration<Dynamic<C>, (P,), Listed, Range> {
        self.retyped()
    }
}
