//! A served pipeline as a stage.

use cl_actors::Pipeline;
use cl_actors_arrays::{ArrayElement, Tensor};

use super::calls::Client;
use crate::error::{Result, ensure, invalid, listed};
use crate::model::Request;

/// An end of a [`Client::pipeline`]: a `Vec` of numbers, a [`Tensor`], or a tuple of up to four of those.
pub trait Tensors: Send + Sized + 'static {
    #[doc(hidden)]
    const COUNT: usize;

    #[doc(hidden)]
    fn bytes(&self) -> usize;

    #[doc(hidden)]
    fn put(self, tensors: &mut Vec<Tensor>);

    #[doc(hidden)]
    fn take(tensors: &mut dyn Iterator<Item = Tensor>) -> Result<Self>;
}

impl Tensors for Tensor {
    const COUNT: usize = 1;

    fn bytes(&self) -> usize {
        self.values().bytes().len()
    }

    fn put(self, tensors: &mut Vec<Tensor>) {
        tensors.push(self);
    }

    fn take(tensors: &mut dyn Iterator<Item = Tensor>) -> Result<Self> {
        tensors.next().ok_or_else(|| invalid!("the answer has too few outputs"))
    }
}

impl<T: ArrayElement> Tensors for Vec<T> {
    const COUNT: usize = 1;

    fn bytes(&self) -> usize {
        size_of_val(&self[..])
    }

    fn put(self, tensors: &mut Vec<Tensor>) {
        tensors.push(self.into());
    }

    fn take(tensors: &mut dyn Iterator<Item = Tensor>) -> Result<Self> {
        Tensor::take(tensors)?.into_values().into_vec()
    }
}

macro_rules! tuples {
    ($(($($name:ident $index:tt),*))*) => {$(
        impl<$($name: Tensors),*> Tensors for ($($name,)*) {
            const COUNT: usize = 0 $(+ $name::COUNT)*;

            fn bytes(&self) -> usize {
                0 $(+ self.$index.bytes())*
            }

            fn put(self, tensors: &mut Vec<Tensor>) {
                $(self.$index.put(tensors);)*
            }

            fn take(tensors: &mut dyn Iterator<Item = Tensor>) -> Result<Self> {
                Ok(($($name::take(tensors)?,)*))
            }
        }
    )*};
}

tuples!((A 0, B 1) (A 0, B 1, C 2) (A 0, B 1, C 2, D 3));

impl Client {
    /// A served pipeline as a stage, which composes with any other.
    ///
    /// Each message is sent as `template`, with the inputs that this lacks, in the pipeline's order.
    /// The answer holds the first of the outputs, which [`Request::output`] can choose. One of
    /// another type is converted, if that changes no value.
    pub async fn pipeline<In: Tensors, Out: Tensors>(
        &self,
        template: Request,
    ) -> Result<Pipeline<In, Out>> {
        let metadata =
            self.describe_version(&template.pipeline, template.version.as_deref()).await?;
        let is_given = |name: &String| {
            template.parameters.0.contains_key(name)
                || template.inputs.iter().any(|(given, _)| given == name)
        };
        let open: Vec<String> = metadata
            .inputs
            .into_iter()
            .map(|input| input.name)
            .filter(|name| !is_given(name))
            .collect();
        ensure!(
            In::COUNT <= open.len(),
            "a message has {} arrays, but {} has only these inputs left: {}",
            In::COUNT,
            metadata.name,
            listed(&open)
        );

        let client = self.clone();
        let stage = Pipeline::from_async(&metadata.name, move |input: In| {
            let (client, mut request, mut tensors) = (client.clone(), template.clone(), Vec::new());
            input.put(&mut tensors);
            request.inputs.extend(open.iter().cloned().zip(tensors.into_iter().map(Into::into)));
            async move {
                let mut outputs =
                    client.call(request).await?.outputs.into_iter().map(|(_, tensor)| tensor);
                Ok(Out::take(&mut outputs)?)
            }
        });
        Ok(stage.weighed(In::bytes))
    }
}
